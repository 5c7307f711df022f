package derive_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

// singleNode is an OpenShift node m with both roles, and an empty worker pool.
func singleNode(more ...runtime.Object) objects {
	m := with(node("m", "master", "worker"), labelled("beta.kubernetes.io/os", "linux"))
	return append(openShift("4.20.1", "OVNKubernetes", m, pool("master"), pool("worker")), more...)
}

func TestAnEmptyPoolGetsRulesAndNoRows(t *testing.T) {
	result := derived(t, derive.Options{}, singleNode()...)
	if got := result.Matrix.Groups(); !slices.Equal(got, []string{"master"}) || len(result.HostServices) != 1 {
		t.Errorf("got rows for %v and host services on %d nodes", got, len(result.HostServices))
	}
	// Geneve is there although the cluster has no use for it yet: it will once this pool has a node.
	wantRows(t, "standby", result.Standby.Flows(), "worker:tcp/22? worker:tcp/53 worker:tcp/111? worker:tcp/9107 "+
		"worker:tcp/9637 worker:tcp/10250 worker:tcp/10256 worker:udp/53 worker:udp/68? worker:udp/111? worker:udp/6081")
}

func TestAnEmptyPoolGetsTheStaticPodsOfEveryNode(t *testing.T) {
	onPrem := func(name string) *corev1.Pod { return static("m", "openshift-kni-infra", name) }
	got := derived(t, derive.Options{}, singleNode(onPrem("keepalived"), onPrem("coredns"), onPrem("haproxy"))...).Standby
	wantOpen(t, got, "worker", true, "vrrp", "igmp", "tcp/18080")
	wantOpen(t, got, "worker", false, "tcp/9445", "tcp/2379", "tcp/22623")
}

func TestWhatWouldRunInAnEmptyPool(t *testing.T) {
	const open = "worker:tcp/9000"
	onLinux := selects("beta.kubernetes.io/os", "linux")
	daemon := func(edits ...podEdit) *corev1.Pod { return with(pod("m", ofDaemonSet("m")), edits...) }
	byExpression := pool("gpu")
	byExpression.Spec.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "gpu", Operator: "In", Values: []string{"yes"}}, {Key: "fast", Operator: "Exists"},
	}}
	for name, c := range map[string]struct {
		objects objects
		want    string
	}{
		"a DaemonSet":                   {objects{daemon()}, open},
		"one for a label of all nodes":  {objects{daemon(onLinux)}, open},
		"one for masters":               {objects{daemon(selects(role+"master", ""))}, ""},
		"one for one host":              {objects{daemon(selects(corev1.LabelHostname, "m"))}, ""},
		"one for a label of some nodes": {objects{daemon(onLinux), node("n", "master")}, ""},
		"one for the pool's In":         {objects{daemon(selects("gpu", "yes")), byExpression}, "gpu:tcp/9000"},
		"one for the pool's Exists":     {objects{daemon(selects("fast", "")), byExpression}, "gpu:tcp/9000"},
		"one on loopback":               {objects{daemon(runs("--listen=127.0.0.1:9000"))}, ""},
		"a pod that can move":           {objects{pod("m", movable)}, open},
		"a static pod":                  {objects{pod("m", ownedBy("Node", "m"))}, ""},
		"a node port":                   {objects{service(0, corev1.ServicePort{NodePort: 31080})}, "worker:tcp/31080"},
	} {
		wantRows(t, name, declared(derived(t, derive.Options{}, singleNode(c.objects...)...).Standby), c.want)
	}
}
