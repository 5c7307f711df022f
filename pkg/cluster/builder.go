package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/commatrix-tests/commatrix-tests/internal/ownership"
)

// FromObjects returns the snapshot of a cluster that holds these typed objects. Other kinds are ignored.
func FromObjects(objects ...runtime.Object) *Snapshot {
	var b builder
	for _, object := range objects {
		b.add(object)
	}
	return b.snapshot()
}

// builder collects objects in any order, from any number of goroutines.
type builder struct {
	mu   sync.Mutex
	kept Snapshot

	serverVersion   string
	infrastructure  *configv1.Infrastructure
	clusterVersion  *configv1.ClusterVersion
	network         *configv1.Network
	networkOperator *operatorv1.Network
}

func (b *builder) add(object runtime.Object) {
	if meta, ok := object.(metav1.Object); ok && ownership.Ours(meta.GetLabels()) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch o := object.(type) {
	case *corev1.Node:
		b.kept.Nodes = append(b.kept.Nodes, trimNode(o))
	case *corev1.Pod:
		if usesNodePorts(o) {
			b.kept.Pods = append(b.kept.Pods, trimPod(o))
		}
	case *corev1.Service:
		if hasNodePort(o) {
			b.kept.Services = append(b.kept.Services, trimService(o))
		}
	case *discoveryv1.EndpointSlice:
		b.kept.EndpointSlices = append(b.kept.EndpointSlices, trimSlice(o))
	case *mcfgv1.MachineConfigPool:
		b.addPool(o)
	case *mcfgv1.MachineConfigPoolList:
		for i := range o.Items {
			b.addPool(&o.Items[i])
		}
	case *configv1.Infrastructure:
		b.infrastructure = o
	case *configv1.ClusterVersion:
		b.clusterVersion = o
	case *configv1.Network:
		b.network = o
	case *operatorv1.Network:
		b.networkOperator = o
	}
}

func (b *builder) addPool(pool *mcfgv1.MachineConfigPool) {
	b.kept.Pools = append(b.kept.Pools, Pool{Name: pool.Name, NodeSelector: pool.Spec.NodeSelector})
}

func (b *builder) warnf(format string, args ...any) {
	b.kept.Warnings = append(b.kept.Warnings, fmt.Sprintf(format, args...))
}

func (b *builder) snapshot() *Snapshot {
	sortByName(b.kept.Nodes)
	sortByName(b.kept.Pods)
	sortByName(b.kept.Services)
	sortByName(b.kept.EndpointSlices)
	slices.SortFunc(b.kept.Pools, func(x, y Pool) int { return cmp.Compare(x.Name, y.Name) })
	b.kept.Profile = b.profile()
	return &b.kept
}

func sortByName[T any, P interface {
	*T
	metav1.Object
}](objects []T) {
	slices.SortFunc(objects, func(a, b T) int {
		x, y := P(&a), P(&b)
		return cmp.Or(cmp.Compare(x.GetNamespace(), y.GetNamespace()), cmp.Compare(x.GetName(), y.GetName()))
	})
}
