package ibm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

// legacy is a synthetic cluster in three zones, whose master has three ports.
func legacy() *vpc {
	const ofVPC = "kube-" + vpcID
	m := &vpc{groups: []string{"kube-c", ofVPC}}
	for _, remote := range strings.Fields("172.17.0.0/18 kube-c 161.26.0.0/16 166.8.0.0/14") {
		m.add("kube-c outbound all " + remote)
	}
	m.add("kube-c inbound all 172.17.0.0/18", "kube-c inbound all kube-c", "kube-c inbound icmp/8 0.0.0.0/0")
	for _, protocol := range []string{"tcp", "udp"} {
		toNodePorts := protocol + "/30000-32767 0.0.0.0/0"
		m.add("kube-c inbound "+toNodePorts, ofVPC+" outbound "+toNodePorts, ofVPC+" inbound "+protocol+" 0.0.0.0/0")
	}
	for _, zone := range []string{"10.1.0", "10.2.0", "10.3.0"} {
		for _, way := range strings.Fields("30001@.7 30002@.7 30003@.7 443@.8 443@.9 4443@.9") {
			m.add("kube-c outbound tcp/" + strings.Replace(way, "@", " "+zone, 1))
		}
	}
	m.defaults = m.rules
	return m
}

func TestWhatSurvivesOfALostRuleIsNotTakenForAnAddition(t *testing.T) {
	threeSubnets := secure().add(
		"kube-vpegw-c inbound tcp/30001 10.3.0.0/24", "kube-vpegw-c inbound tcp/30002 10.3.0.0/24")
	threeSubnets.defaults = threeSubnets.rules
	const zone = "missing kube-c tcp/30000-32767"
	for name, test := range map[string]struct {
		model *vpc
		want  []string
	}{
		"nothing lost": {legacy(), nil},
		"a port in most zones": {
			legacy().remove("30003 10.1").remove("30003 10.2"), slices.Repeat([]string{"missing kube-c tcp/30003"}, 2),
		},
		"a port in most subnets": {
			threeSubnets.remove("30002 10.1").remove("30002 10.2"),
			[]string{"missing kube-vpegw-c tcp/30002 10.1.0.0/24", "missing kube-vpegw-c tcp/30002 10.2.0.0/24"},
		},
		"a zone":    {legacy().remove("10.1.0.7"), []string{zone}},
		"two zones": {legacy().remove("10.1.0.7").remove("10.2.0.7"), []string{zone, zone}},
	} {
		t.Run(name, func(t *testing.T) {
			c := managed("c")
			targettest.Expect(t, c.Audit(t, test.model.Dump()).Findings, test.want...)
			if plan := c.Plan(t, test.model.Dump(), target.Reset); len(plan.Remove) > 0 {
				t.Error(plan.Script())
			}
			targettest.Expect(t, c.ApplyPlan(t, test.model, target.Reset))
		})
	}
}

func TestResetSparesACustomPodSubnet(t *testing.T) {
	model := legacy().remove("172.17")
	for _, network := range []string{"172.24.0.0/16", "172.17.5.0/24"} {
		model.add("kube-c inbound all "+network, "kube-c outbound all "+network)
	}
	if plan := managed("c").Plan(t, model.Dump(), target.Reset); len(plan.Remove) > 0 {
		t.Error(plan.Script())
	}
}
