package gcp_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

const anyone = `"srcIpRanges": ["0.0.0.0/0"]`

// policy and policyRule write synthetic JSON.
func policy(kind string, rules ...string) string {
	for i := range rules {
		rules[i] = fmt.Sprintf(`{"priority": %d, %s}`, i, rules[i])
	}
	return fmt.Sprintf(`{"name": "%s-%d", "type": %[1]q, "rules": [%[3]s]}`, kind, len(rules), strings.Join(rules, ","))
}

func policyRule(action string, port int, match string) string {
	return fmt.Sprintf(`"action": %q, "direction": "INGRESS", "match": {%s, "layer4Configs": [{"ipProtocol": "tcp", `+
		`"ports": ["%d"]}]}`, action, match, port)
}

func withPolicies(t *testing.T, policies ...string) []target.Input {
	model := &project{policies: "[" + strings.Join(policies, ",") + "]"}
	return model.add(t, "c-ssh", "--rules=tcp:22 --source-tags=c-worker --target-tags=c-worker").Dump()
}

func TestPolicies(t *testing.T) {
	deny, pass := policyRule("deny", 22, anyone), policyRule("goto_next", 22, `"srcIpRanges": ["10.0.0.0/8"]`)
	const top, missing, unknown = "HIERARCHY", "missing worker tcp/22 worker", "unknown worker tcp/22 worker"
	const world = "world worker tcp/23 0.0.0.0/0"
	above := func(rules ...string) []string { return []string{policy(top, rules...)} }
	denyFrom := func(match string) []string { return above(policyRule("deny", 22, match)) }
	nodes := `"srcIpRanges": ["10.0.0.0/16"]`
	for name, test := range map[string]struct {
		policies []string
		want     string
	}{
		"a deny from above":       {above(deny), missing},
		"passed on":               {above(pass, deny), ""},
		"passed on to a folder":   {append(above(pass, deny), policy(top, deny)), missing},
		"allowed above the deny":  {[]string{policy("SYSTEM", deny), policy(top, policyRule("allow", 22, nodes))}, ""},
		"opened from above":       {above(policyRule("allow", 23, anyone)), world},
		"opened after VPC rules":  {[]string{policy("NETWORK", policyRule("allow", 23, anyone))}, world},
		"disabled":                {above(deny + `, "disabled": true`), ""},
		"for another network":     {above(deny + `, "targetResources": ["` + networkURL + `b"]`), ""},
		"for this network":        {above(deny + `, "targetResources": ["` + networkURL + `c-network"]`), missing},
		"for a secure tag":        {above(deny + `, "targetSecureTags": [{"name": "tagValues/1"}]`), unknown},
		"from a country":          {denyFrom(`"srcRegionCodes": ["AQ"]`), ""},
		"from an address group":   {denyFrom(`"srcAddressGroups": ["g"]`), unknown},
		"a condition of tomorrow": {denyFrom(anyone + `, "when": "noon"`), unknown},
		"inspected":               {above(policyRule("apply_security_profile_group", 22, nodes)), unknown},
	} {
		t.Run(name, func(t *testing.T) {
			findings := located("worker tcp/22").Audit(t, withPolicies(t, test.policies...)).Findings
			NewWithT(t).Expect(strings.Join(targettest.Summary(findings), "; ")).To(Equal(test.want))
		})
	}
}

func TestTheEnforcementOrder(t *testing.T) {
	c, files := located("worker tcp/22"), withPolicies(t, policy("NETWORK", policyRule("deny", 22, anyone)))
	stated := func(network, order string) []target.Input {
		return append(targettest.Files(fmt.Sprintf(`{"selfLink": %q, "networkFirewallPolicyEnforcementOrder": %q}`,
			networkURL+network, order+"_CLASSIC_FIREWALL")), files...)
	}
	targettest.Expect(t, c.Audit(t, stated("c-network", "AFTER")).Findings)
	targettest.Expect(t, c.Audit(t, stated("c-network", "BEFORE")).Findings, "missing worker tcp/22 worker")
	targettest.Expect(t, c.Audit(t, stated("other", "AFTER")).Findings, "unknown worker")

	rules, err := c.Target.Read(files, c.Options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	_, err = rules.(target.Planner).Plan(c.Cluster, target.Sync)
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("networks describe")))
}
