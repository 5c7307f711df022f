package derive_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

// largeCluster has 200 pods a node, of which a snapshot keeps the tenth that is on the host's network: ten of
// DaemonSets and ten that can move, each behind a Service. Every node has four more Services on the pod network.
func largeCluster(nodes int) *cluster.Snapshot {
	all := onPlatform("AWS", "", pool("master"), pool("worker"), pool("spare"))
	endpoints := map[string][]discoveryv1.Endpoint{}
	args := runs("--secure-listen-address=0.0.0.0:9000", "--upstream=http://127.0.0.1:8000", "--v=2")
	for i := range nodes {
		nodeName := fmt.Sprint("node-", i)
		all = append(all, node(nodeName, "worker", fmt.Sprint("zone-", i%5)))
		for j := range 10 {
			for name, edits := range map[string][]podEdit{
				fmt.Sprint("daemon-", j):         {ofDaemonSet(nodeName), toleratesAll},
				fmt.Sprint("app-", j, "-", i/50): {movable, selects(role+"worker", "")},
			} {
				p := with(pod(nodeName, args), edits...)
				p.Name, p.OwnerReferences[0].Name = name+"-"+nodeName, name
				all, endpoints[name] = append(all, p), append(endpoints[name], target("Pod", p.Name))
			}
		}
		for j := range 4 {
			name := fmt.Sprint("plain-", i, "-", j)
			for k := range 45 {
				endpoints[name] = append(endpoints[name], target("Pod", fmt.Sprint(name, k), fmt.Sprint("10.128.", j, ".", k)))
			}
		}
	}
	for name, list := range endpoints {
		all = append(all, slice(name, 9000, list...), with(service(0), func(s *corev1.Service) { s.Name = name }))
	}
	return cluster.FromObjects(all...)
}

func BenchmarkDerive(b *testing.B) {
	for _, nodes := range []int{50, 500} {
		b.Run(fmt.Sprintf("%d nodes and %d pods", nodes, nodes*200), func(b *testing.B) {
			snapshot := largeCluster(nodes)
			b.ReportAllocs()
			for b.Loop() {
				mustDerive(b, snapshot, derive.Options{})
			}
		})
	}
}

func TestReplicasAreReadOnce(t *testing.T) {
	allocations := func(replicas int) float64 {
		all := usualNodes()
		for i := range replicas {
			p := pod("w1", movable, runs("--listen=127.0.0.1:9000", "--upstream=http://127.0.0.1:8000"))
			p.Name = fmt.Sprint("app-", i)
			all = append(all, p)
		}
		snapshot := cluster.FromObjects(all...)
		return testing.AllocsPerRun(1, func() { mustDerive(t, snapshot, derive.Options{}) })
	}
	if each := (allocations(1010) - allocations(10)) / 1000; each > 1 {
		t.Errorf("a further replica takes %.1f allocations", each)
	}
}
