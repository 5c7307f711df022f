package metalstack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

const (
	made        = `, managedResourceRef: {name: "metal://p/1"}`
	oneAndTwoIn = "{ingress: [{protocol: TCP, ports: [1, 2], from: [0.0.0.0/0]}]}"
)

func named(name, text string) string { return strings.Replace(text, "name: c,", "name: "+name+",", 1) }

func clusterOf(name, allocation string) string {
	return named(name, provided("MetalStackCluster", fmt.Sprintf("{firewallDeploymentRef: {name: %s}}", allocation)))
}

// allocationOf refers to the template c.
func allocationOf(name, more string) string {
	return named(name, provided("MetalStackFirewallDeployment", "{firewallTemplateRef: {name: c}"+more+"}"))
}

func ownedBy(name, text string) string {
	return named("c, ownerReferences: [{kind: MetalStackFirewallDeployment, name: "+name+"}]", text)
}

func TestASharedTemplateIsLeftAlone(t *testing.T) {
	shared := template(oneAndTwoIn)
	for name, others := range map[string][]string{
		"another cluster":          {shared, clusterOf("b", "b"), allocationOf("b", "")},
		"one that has a firewall":  {shared, clusterOf("b", "b"), allocationOf("b", made)},
		"one with the same object": {shared, clusterOf("b", "a")},
		"an owner":                 {ownedBy("b", shared)},
	} {
		t.Run(name, func(t *testing.T) {
			c := located("master tcp/1 any", "master tcp/3 any")
			c.Options.ClusterID = "a"
			c.Options.Existing = targettest.Files(append(others, clusterOf("a", "a"), allocationOf("a", ""))...)
			plan := c.Plan(t, c.Options.Existing, target.Reset)
			if len(plan.Add)+len(plan.Remove) > 0 || !mentions(plan.Left.Warnings, "ns/b") {
				t.Errorf("warnings %q and:\n%s", plan.Left.Warnings, plan.Script())
			}
			targettest.Expect(t, plan.Left.Findings, "missing master tcp/3 0.0.0.0/0", "world master tcp/2 0.0.0.0/0")
			if _, err := c.Target.Render(c.Cluster, c.Options); err == nil {
				t.Error("the other cluster's rules were replaced")
			}
		})
	}
}

func TestAFirewallFromASharedTemplateGetsOnlyAPolicy(t *testing.T) {
	c := located("master tcp/3 any")
	c.Options.Existing = targettest.Files(template(oneAndTwoIn),
		clusterOf("a", "a"), allocationOf("a", made), allocationOf("b", ""))
	if files := c.RoundTrip(t, nil).Files; len(files) != 1 || !strings.Contains(files[0].Name, "policy") {
		t.Errorf("got %d files", len(files))
	}
}

func TestAPauseOfTheAllocation(t *testing.T) {
	for _, annotation := range []string{"cluster.x-k8s.io/paused", "firewall.metal-stack.io/paused"} {
		paused := func(name string) string { return allocationOf(name+", annotations: {"+annotation+": ''}", made) }
		for _, c := range []struct {
			files []string
			plans bool
		}{
			{[]string{paused("a"), clusterOf("a", "a")}, false},
			{[]string{paused("a")}, false},
			{[]string{paused("b"), clusterOf("a", "a"), allocationOf("a", made)}, true},
		} {
			plan := located("master tcp/1 any").Plan(t, targettest.Files(append(c.files, template("{}"))...), target.Sync)
			if (len(plan.Add) > 0) != c.plans {
				t.Errorf("%s:\n%s", c.files, plan.Script())
			}
		}
	}
}
