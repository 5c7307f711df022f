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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/commatrix-tests/commatrix-tests/internal/ownership"
)

// FromObjects returns the snapshot of a cluster that holds these typed objects, or lists of them. Kinds that do not
// bear on node ports are ignored; an object that was not decoded into its Go type gives a warning.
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
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keep(object)
}

func (b *builder) keep(object runtime.Object) {
	if o, ok := object.(metav1.Object); ok && ownership.Ours(o.GetLabels()) {
		return
	}
	switch o := object.(type) {
	case nil:
	case runtime.Unstructured, *runtime.Unknown:
		b.warnf("an object of the kind %q is not typed, and was passed over", o.GetObjectKind().GroupVersionKind().Kind)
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
		b.kept.Pools = append(b.kept.Pools, Pool{Name: o.Name, NodeSelector: o.Spec.NodeSelector})
	case *configv1.Infrastructure:
		b.infrastructure = o
	case *configv1.ClusterVersion:
		b.clusterVersion = o
	case *configv1.Network:
		b.network = o
	case *operatorv1.Network:
		b.networkOperator = o
	default:
		items, _ := meta.ExtractList(object) // it fails for whatever is not a list, which is some other kind
		for _, item := range items {
			b.keep(item)
		}
	}
}

func (b *builder) warnf(format string, args ...any) {
	b.kept.Warnings = append(b.kept.Warnings, fmt.Sprintf(format, args...))
}

func (b *builder) snapshot() *Snapshot {
	b.kept.Nodes = sortedByName(b.kept.Nodes)
	b.kept.Pods = sortedByName(b.kept.Pods)
	b.kept.Services = sortedByName(b.kept.Services)
	b.kept.EndpointSlices = sortedByName(b.kept.EndpointSlices)
	slices.SortFunc(b.kept.Pools, func(x, y Pool) int { return cmp.Compare(x.Name, y.Name) })
	b.kept.Pools = slices.CompactFunc(b.kept.Pools, func(x, y Pool) bool { return x.Name == y.Name })
	b.kept.Profile = b.profile()
	slices.Sort(b.kept.Warnings)
	b.kept.Warnings = slices.Compact(b.kept.Warnings)
	return &b.kept
}

// sortedByName keeps the first of the objects that share a name: a node that is given twice is still one node.
func sortedByName[T any, P interface {
	*T
	metav1.Object
}](objects []T) []T {
	compare := func(a, b T) int {
		x, y := P(&a), P(&b)
		return cmp.Or(cmp.Compare(x.GetNamespace(), y.GetNamespace()), cmp.Compare(x.GetName(), y.GetName()))
	}
	slices.SortStableFunc(objects, compare)
	return slices.CompactFunc(objects, func(a, b T) bool { return compare(a, b) == 0 })
}
