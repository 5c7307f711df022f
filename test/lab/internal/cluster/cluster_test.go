//go:build linux

package cluster

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
)

func TestPodNetworkRoutesEachFamilyToTheOtherNodes(t *testing.T) {
	plan := network.NewPlan(3, true)
	// w2 joined before w1.
	files, err := cniTemplate.Files(podNetwork(plan, plan.Nodes[1], map[string][]string{
		"cp": {"10.244.0.0/24", "fd00:10:244::/64"},
		"w1": {"10.244.2.0/24", "fd00:10:244:2::/64"},
		"w2": {"10.244.1.0/24", "fd00:10:244:1::/64"},
	}))
	if err != nil {
		t.Fatal(err)
	}
	want := `route replace 10.244.0.0/24 via 10.200.0.10
route replace fd00:10:244::/64 via fd00:10:200::10
route replace 10.244.1.0/24 via 10.200.0.12
route replace fd00:10:244:1::/64 via fd00:10:200::12
`
	if got := string(files[0].Data); got != want {
		t.Errorf("the routes are\n%s\nwant\n%s", got, want)
	}
	const ranges = `[[{"subnet": "10.244.2.0/24"}], [{"subnet": "fd00:10:244:2::/64"}]]`
	if conflist := files[1].Data; !json.Valid(conflist) || !strings.Contains(string(conflist), ranges) {
		t.Errorf("the CNI configuration is not JSON with the ranges %s:\n%s", ranges, conflist)
	}
}

func TestReadyFromAnEarlierBootDoesNotCount(t *testing.T) {
	object := &corev1.Node{Status: corev1.NodeStatus{
		NodeInfo:   corev1.NodeSystemInfo{BootID: "first"},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	if err := nodeProblem(object, "first"); err != nil {
		t.Errorf("in the same boot: %v", err)
	}
	if nodeProblem(object, "second") == nil {
		t.Error("the node is Ready after a reboot that kubelet has not reported")
	}
	object.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Message: "no CNI"}
	if err := nodeProblem(object, "first"); err == nil || err.Error() != "no CNI" {
		t.Errorf("got %v, want kubelet's reason", err)
	}
}
