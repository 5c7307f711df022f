package cvo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
)

// clusterOperator is the state of one, as the lab's real parts have it.
type clusterOperator struct {
	name string
	// upgradedIn is the stage at whose end it has the new version.
	upgradedIn stage
	// unavailable and degraded are causes, or nil.
	unavailable, degraded error
}

// observe looks at the parts that the operators answer for.
func (o *operator) observe(ctx context.Context) ([]clusterOperator, error) {
	pods, err := o.api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pools, err := o.api.Pools.List(ctx)
	if err != nil {
		return nil, err
	}
	noneReady := func(label, value string) error {
		for _, pod := range pods.Items {
			if pod.Labels[label] == value && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			}) {
				return nil
			}
		}
		return fmt.Errorf("no %s pod is Ready", value)
	}
	var degraded []error
	for _, pool := range pools {
		degraded = append(degraded, degradation(pool))
	}
	return []clusterOperator{
		{name: "dns", upgradedIn: stageControlPlane, unavailable: noneReady("k8s-app", "kube-dns")},
		{name: "etcd", upgradedIn: stageControlPlane, unavailable: noneReady("component", "etcd")},
		{name: "kube-apiserver", upgradedIn: stageControlPlane, unavailable: noneReady("component", "kube-apiserver")},
		{name: "machine-config", upgradedIn: stageMasters, degraded: errors.Join(degraded...)},
		{name: "network", upgradedIn: stageControlPlane, unavailable: noneReady("k8s-app", "kube-proxy")},
	}, nil
}

// syncOperators writes the ClusterOperators that observe names, and leaves any other alone.
func (o *operator) syncOperators(ctx context.Context, seen progress) error {
	states, err := o.observe(ctx)
	if err != nil {
		return err
	}
	existing, err := o.api.Operators.List(ctx)
	if err != nil {
		return err
	}
	for _, state := range states {
		object := configv1.ClusterOperator{
			TypeMeta:   metav1.TypeMeta{APIVersion: configv1.GroupVersion.String(), Kind: "ClusterOperator"},
			ObjectMeta: metav1.ObjectMeta{Name: state.name},
		}
		if i := slices.IndexFunc(existing, func(e configv1.ClusterOperator) bool { return e.Name == state.name }); i >= 0 {
			object = existing[i]
		} else if err := o.api.Operators.Create(ctx, object); err != nil {
			return err
		}
		status := state.status(object.Status, o.installed, seen.stage)
		if equality.Semantic.DeepEqual(status, object.Status) {
			continue
		}
		if err := o.api.Operators.SetStatus(ctx, state.name, status); err != nil {
			return err
		}
	}
	return nil
}

func (c clusterOperator) status(
	old configv1.ClusterOperatorStatus, version string, now stage,
) configv1.ClusterOperatorStatus {
	if now > c.upgradedIn {
		version = openshift.NewRelease.Version
	}
	available := condition(configv1.OperatorAvailable, true, "AsExpected", "")
	if c.unavailable != nil {
		available = condition(configv1.OperatorAvailable, false, "NoReadyPod", c.unavailable.Error())
	}
	progressing := condition(configv1.OperatorProgressing, false, "AsExpected", "")
	if now == c.upgradedIn {
		progressing = condition(configv1.OperatorProgressing, true, "Upgrading",
			"Working towards "+openshift.NewRelease.Version)
	}
	degraded := condition(configv1.OperatorDegraded, false, "AsExpected", "")
	if c.degraded != nil {
		degraded = condition(configv1.OperatorDegraded, true, "RequiredPoolsFailed", c.degraded.Error())
	}
	old.Conditions = stamped(old.Conditions, conditions{available, progressing, degraded})
	old.Versions = []configv1.OperandVersion{{Name: "operator", Version: version}}
	return old
}
