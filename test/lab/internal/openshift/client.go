// Package openshift gives the lab's cluster OpenShift's API: the real CRDs, the objects that an installation leaves,
// and a client for the stand-in operators.
package openshift

import (
	"context"
	"encoding/json"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Client has no cache and no watch, so it is as fresh after an outage of the API server as before.
type Client struct {
	kubernetes.Interface
	Configs        Resource[mcfgv1.MachineConfig]
	Pools          Resource[mcfgv1.MachineConfigPool]
	Configurations Resource[operatorv1.MachineConfiguration]
	Versions       Resource[configv1.ClusterVersion]
	Operators      Resource[configv1.ClusterOperator]
}

// NewClient adds OpenShift's kinds to a client.
func NewClient(api kubernetes.Interface) Client {
	const machine, config = "/apis/machineconfiguration.openshift.io/v1/", "/apis/config.openshift.io/v1/"
	const operator = "/apis/operator.openshift.io/v1/"
	raw := api.CoreV1().RESTClient()
	return Client{
		Interface:      api,
		Configs:        Resource[mcfgv1.MachineConfig]{raw, machine + "machineconfigs"},
		Pools:          Resource[mcfgv1.MachineConfigPool]{raw, machine + "machineconfigpools"},
		Configurations: Resource[operatorv1.MachineConfiguration]{raw, operator + "machineconfigurations"},
		Versions:       Resource[configv1.ClusterVersion]{raw, config + "clusterversions"},
		Operators:      Resource[configv1.ClusterOperator]{raw, config + "clusteroperators"},
	}
}

// Resource is a cluster-scoped kind.
type Resource[T any] struct {
	raw  rest.Interface
	path string
}

// Get returns one object.
func (r Resource[T]) Get(ctx context.Context, name string) (T, error) {
	return decode[T](r.raw.Get().AbsPath(r.path, name).Do(ctx))
}

// List returns all objects, by name.
func (r Resource[T]) List(ctx context.Context) ([]T, error) {
	list, err := decode[struct{ Items []T }](r.raw.Get().AbsPath(r.path).Do(ctx))
	return list.Items, err
}

// Create creates an object, which must state its kind.
func (r Resource[T]) Create(ctx context.Context, object T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return r.raw.Post().AbsPath(r.path).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
}

// SetSpec replaces one field of an object's spec.
func (r Resource[T]) SetSpec(ctx context.Context, name, field string, value any) error {
	return r.set(ctx, name, "/spec/"+field, value)
}

// SetStatus replaces an object's status.
func (r Resource[T]) SetStatus(ctx context.Context, name string, status any) error {
	return r.set(ctx, name+"/status", "/status", status)
}

func (r Resource[T]) set(ctx context.Context, object, pointer string, value any) error {
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": pointer, "value": value}})
	if err != nil {
		return err
	}
	return r.raw.Patch(types.JSONPatchType).AbsPath(r.path, object).Body(patch).Do(ctx).Error()
}

func decode[T any](result rest.Result) (value T, err error) {
	if err := result.Error(); err != nil {
		return value, err
	}
	body, _ := result.Raw() // Its error is the one above, in fewer words.
	err = json.Unmarshal(body, &value)
	return value, err
}

// Annotations returns a merge patch that sets annotations.
func Annotations(values map[string]string) []byte {
	patch, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": values}}) // Cannot fail.
	return patch
}
