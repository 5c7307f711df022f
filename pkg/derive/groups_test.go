package derive_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

func TestANodesGroup(t *testing.T) {
	hosted := labelled("hypershift.openshift.io/nodePool", "NP1")
	byZone, broken, all := pool("zoned"), pool("broken"), pool("all")
	byZone.Spec.NodeSelector.MatchLabels = map[string]string{"zone": "a"}
	broken.Spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}
	all.Spec.NodeSelector = &metav1.LabelSelector{}
	zoned := func(roles ...string) *corev1.Node { return with(node("n", roles...), labelled("zone", "a")) }

	for name, c := range map[string]struct {
		objects       objects
		want, warning string
	}{
		"no role":                     {objects{node("n")}, "worker", ""},
		"control-plane":               {objects{node("n", "control-plane")}, "master", ""},
		"master before other roles":   {objects{node("n", "infra", "master", "worker")}, "master", ""},
		"another role before worker":  {objects{node("n", "worker", "Zebra")}, "zebra", ""},
		"hosted pool before role":     {objects{with(node("n", "infra"), hosted)}, "np1", ""},
		"pool before hosted pool":     {objects{with(zoned(), hosted), byZone}, "zoned", ""},
		"custom pool before worker":   {objects{zoned("worker"), pool("worker"), byZone}, "zoned", ""},
		"master before a custom pool": {objects{zoned("master"), pool("master"), byZone}, "master", ""},
		"annotation before selectors": {objects{with(zoned(), configured("rendered-a-b-0f3")), byZone}, "a-b", ""},
		"annotation of another form":  {objects{with(node("n", "infra"), configured("5f3a")), all}, "infra", ""},
		"an empty selector":           {objects{node("n"), all}, "worker", ""},
		"a broken selector":           {objects{node("n"), broken}, "worker", "MachineConfigPool broken"},
		"a path for a name":           {objects{with(node("n"), configured("rendered-../x-0f3"))}, "worker", `"../x"`},
		"a pool's bad name":           {objects{node("n"), pool("a b")}, "worker", `"a b" cannot be a group's name`},
	} {
		t.Run(name, func(t *testing.T) {
			result := derived(t, derive.Options{}, openShift("4.20.1", "", c.objects...)...)
			if got := result.GroupOf("n"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			wantWarning(t, result, c.warning)
		})
	}
}

func customGroup(name string, set labels.Set) derive.CustomGroup {
	return derive.CustomGroup{Name: name, Selector: set.AsSelector()}
}

func TestCustomGroupsTakeTheirNodesAndKeepTheirRoles(t *testing.T) {
	opts := derive.Options{CustomGroups: []derive.CustomGroup{
		customGroup("dmz", labels.Set{corev1.LabelHostname: "w1"}), customGroup("dmz", labels.Set{role + "edge": ""}),
	}}
	result := derived(t, opts, append(usualNodes(), pod("w1"), pool("spare"))...)
	want := []derive.Group{
		{Name: "dmz", Nodes: []string{"e", "w1"}, Roles: []string{"edge", "worker"}, Pools: []string{"edge", "worker"}},
		{Name: "master", Nodes: []string{"m"}, Roles: []string{"master"}},
		{Name: "spare", Roles: []string{"spare", "worker"}},
		{Name: "worker", Nodes: []string{"w2"}, Roles: []string{"worker"}},
	}
	if diff := cmp.Diff(want, result.Groups); diff != "" {
		t.Error(diff)
	}
	wantRows(t, "matrix", declared(result.Matrix), "dmz:tcp/9000")
	if got := result.GroupOf("stranger"); got != "" {
		t.Errorf("an unknown node is in %q", got)
	}
}

func TestBadCustomGroupsAreErrors(t *testing.T) {
	workers := labels.Set{role + "worker": ""}
	for want, groups := range map[string][]derive.CustomGroup{
		`no node matches "zone=b"`:            {customGroup("a", labels.Set{"zone": "b"})},
		"w1 is in two custom groups, a and b": {customGroup("a", workers), customGroup("b", workers)},
		`custom group "../a"`:                 {customGroup("../a", workers)},
		`custom group ""`:                     {customGroup("", workers)},
		"a has no selector":                   {{Name: "a"}},
	} {
		_, err := derive.Derive(cluster.FromObjects(usualNodes()...), derive.Options{CustomGroups: groups})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
