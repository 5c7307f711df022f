// Package debugpod keeps a pod on each node, in a temporary namespace, and runs commands in it.
package debugpod

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

const (
	pollInterval = 200 * time.Millisecond
	// uidRange is given to every new namespace on OpenShift, which admits no pod there until then.
	uidRange = "openshift.io/sa.scc.uid-range"
)

// Permissions is what a Fleet needs.
var Permissions = []kube.Permission{
	{Resource: "nodes", Verbs: []string{"get", "list"}},
	{Resource: "namespaces", Verbs: []string{"create", "get", "list", "delete"}},
	{Resource: "serviceaccounts", Name: "default", Verbs: []string{"get"}},
	{Resource: "pods", Verbs: []string{"create", "get", "list", "delete"}},
	{Resource: "pods/exec", Verbs: []string{"create"}},
}

// Fleet is a temporary namespace and the pods in it.
type Fleet struct {
	Client *kube.Client
	// Namespace is chosen before anything is created, so that an interrupted Open can still be undone.
	Namespace string

	// images holds the image in use, and then those to try if a node cannot run it.
	images    []string
	openShift bool
	owner     metav1.OwnerReference
	// standing is set if the namespace is not the fleet's to make or to delete.
	standing bool

	mu    sync.Mutex
	hosts map[string]*Slot
}

// New returns a Fleet that has not touched the cluster yet. prefix is kube.SuitePrefix or kube.PluginPrefix. Without
// an image, Prepare chooses one.
func New(client *kube.Client, prefix, image string) *Fleet {
	return &Fleet{
		Client: client, Namespace: prefix + rand.String(8), images: []string{image}, hosts: map[string]*Slot{},
	}
}

// Open creates the namespace, and waits until it admits pods. Call Close even if Open fails.
func (f *Fleet) Open(ctx context.Context) error {
	if f.standing {
		return nil
	}
	labels := kube.TemporaryLabels()
	for _, mode := range []string{"enforce", "audit", "warn"} {
		labels["pod-security.kubernetes.io/"+mode] = "privileged"
	}
	labels["security.openshift.io/scc.podSecurityLabelSync"] = "false"
	wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: f.Namespace, Labels: labels,
		// An empty selector cancels the cluster's default one, which would keep pods off the control plane.
		Annotations: map[string]string{"openshift.io/node-selector": ""},
	}}
	namespace, err := Create(ctx, f.Client.CoreV1().Namespaces(), wanted)
	if err != nil {
		return fmt.Errorf("creating the namespace %s: %w", f.Namespace, err)
	}
	f.owner = ownerOf(namespace)

	if f.openShift {
		err := poll(ctx, time.Minute, "the annotation "+uidRange+" of "+f.Namespace, func() (bool, error) {
			namespace, err := f.Client.CoreV1().Namespaces().Get(ctx, f.Namespace, metav1.GetOptions{})
			return err == nil && namespace.Annotations[uidRange] != "", err
		})
		if err != nil {
			return err
		}
	}
	return poll(ctx, time.Minute, "the default service account of "+f.Namespace, func() (bool, error) {
		_, err := f.Client.CoreV1().ServiceAccounts(f.Namespace).Get(ctx, "default", metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		return err == nil, err
	})
}

// ownerOf gives pods a controller, so that "kubectl drain" does not ask for --force.
func ownerOf(namespace *corev1.Namespace) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID, Controller: new(true),
	}
}

// Occupy has the fleet use a namespace that is there already, and deletes the pods that an earlier one left in it.
func (f *Fleet) Occupy(ctx context.Context, name string) error {
	namespace, err := f.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	f.Namespace, f.owner, f.standing = name, ownerOf(namespace), true
	return f.Close(ctx)
}

// Close deletes the namespace, and waits until it is gone. After Occupy it only deletes the pods.
func (f *Fleet) Close(ctx context.Context) error {
	if f.standing {
		return f.Client.CoreV1().Pods(f.Namespace).
			DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: kube.TemporarySelector})
	}
	return DeleteNamespaces(ctx, f.Client, f.Namespace)
}

// OnHost returns the slot of a node's debug pod, which is privileged and shares the node's network and processes.
func (f *Fleet) OnHost(node string) *Slot {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hosts[node] == nil {
		f.hosts[node] = newSlot(f, node, func() *corev1.Pod { return f.hostPod(node) })
	}
	return f.hosts[node]
}

// OnPodNetwork returns a new slot for an unprivileged pod on a node's pod network. adjust, unless nil, changes the
// pod before it is created.
func (f *Fleet) OnPodNetwork(node string, adjust func(*corev1.Pod)) *Slot {
	return newSlot(f, node, func() *corev1.Pod {
		pod := f.plainPod("pod", node)
		if adjust != nil {
			adjust(pod)
		}
		return pod
	})
}

type creator[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
}

// Create creates an object whose name is unique to this run. If it exists, an earlier attempt's reply was lost.
func Create[T metav1.Object](ctx context.Context, api creator[T], object T) (T, error) {
	return kube.Fetch(ctx, func() (T, error) {
		created, err := api.Create(ctx, object, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return api.Get(ctx, object.GetName(), metav1.GetOptions{})
		}
		return created, err
	})
}

// poll calls done until it reports true, riding out outages.
func poll(ctx context.Context, limit time.Duration, what string, done func() (bool, error)) error {
	var finished bool
	err := kube.Retry(ctx, pollInterval, limit, func() (again bool, err error) {
		finished, err = kube.Fetch(ctx, done)
		return !finished && err == nil, err
	})
	if err == nil && !finished {
		return fmt.Errorf("timed out after %s waiting for %s", limit, what)
	}
	return err
}
