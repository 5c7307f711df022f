package rollout

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// planFor returns the plan for a cluster of the master m and the workers a and b.
func planFor(t *testing.T, intent Intent, live matrix.Matrix) *Plan {
	t.Helper()
	networks := func(texts string) (all []netip.Prefix) {
		for text := range strings.FieldsSeq(texts) {
			all = append(all, netip.MustParsePrefix(text))
		}
		return all
	}
	plan, err := intent.For(&verdict.Survey{Result: &derive.Result{
		Matrix: live,
		Groups: []derive.Group{
			{Name: "master", Nodes: []string{"m"}, Roles: []string{"master"}},
			{Name: "worker", Nodes: []string{"a", "b"}, Roles: []string{"worker"}},
		},
		Networks: matrix.Networks{
			Cluster: networks("192.0.2.0/24 2001:db8::/64"),
			Groups: map[string][]netip.Prefix{
				"master": networks("192.0.2.1/32 2001:db8::1/128"), "worker": networks("192.0.2.11/32 192.0.2.12/32"),
			},
		},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestRenderOnlyAppendsToTheRulesThatShip(t *testing.T) {
	plan := planFor(t, Intent{}, matrix.New(flow("master", "tcp/6443"), flow("worker", "tcp/80")))
	testPorts := matrix.New(flow("", "udp/53"), flow("", "tcp/80-90"), flow("", "tcp/85-95"))
	rules, err := plan.Render([]string{"a", "b", "m"}, "run-1", func(string) string { return TestPorts(testPorts) })
	if err != nil {
		t.Fatal(err)
	}
	const added = `
# Added by the rollout.
add chain inet openshift_filter held_by_run-1
add element inet openshift_filter test_ports_tcp { 80-95 }
add element inet openshift_filter test_ports_udp { 53 }
`
	for node, group := range map[string]string{"a": "worker", "b": "worker", "m": "master"} {
		shipped, err := ruleset.Render(plan.Open, group, ruleset.Options{})
		if err != nil || rules[node] != shipped+added || wire.HolderOf(rules[node]) != "run-1" {
			t.Errorf("node %s got %v and:\n%s", node, err, rules[node])
		}
	}
}

func TestRenderRefusesANodeOfNoGroup(t *testing.T) {
	_, err := planFor(t, Intent{}, matrix.Matrix{}).Render([]string{"a", "new"}, us, nil)
	if !strings.HasPrefix(fmt.Sprint(err), "node new joined after the matrix was derived") {
		t.Errorf("got %v", err)
	}
}

func TestAFileWithoutSourcesRestrictsNothingAndSaysSo(t *testing.T) {
	sources, _ := matrix.ParseSources("master")
	for warns, reason := range map[bool]matrix.Reason{true: {}, false: {Sources: sources}} {
		intent := Intent{From: new(matrix.New(flow("", "tcp/22", reason))), Rules: ruleset.Options{RestrictSources: true}}
		if got := fmt.Sprint(planFor(t, intent, matrix.Matrix{}).Warnings); strings.Contains(got, "no sources") != warns {
			t.Errorf("with the sources %q, got %s", reason.Sources, got)
		}
	}
}
