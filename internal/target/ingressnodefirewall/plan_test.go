package ingressnodefirewall_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

// storage is synthetic. It serves a port that is in no matrix.
const storage = `apiVersion: ingressnodefirewall.openshift.io/v1alpha1
kind: IngressNodeFirewall
metadata: {name: storage, resourceVersion: "7"}
spec:
  interfaces: [eth1]
  nodeSelector: {}
  ingress:
  - sourceCIDRs: [0.0.0.0/0, "::/0"]
    rules:
    - {order: 1, action: Allow, protocolConfig: {protocol: TCP, tcp: {ports: 3260}}}
    - {order: 2, action: Deny}
`

func TestAPlanLeavesObjectsOnOtherInterfaces(t *testing.T) {
	c := caseOf("master tcp/6443 any")
	c.Options.Interfaces = []string{"eth0"}
	for _, mode := range []target.Mode{target.Sync, target.Reset} {
		NewWithT(t).Expect(c.Plan(t, targettest.Files(storage), mode)).
			To(And(HaveField("Add", BeEmpty()), HaveField("Remove", BeEmpty())))
	}
}

func TestAResetClosesNothingWhereItDoesNotJudge(t *testing.T) {
	both := strings.Replace(storage, "[eth1]", "[eth0, eth1]", 1)
	onEth0, onBoth := caseOf("master tcp/6443 any"), caseOf("master tcp/6443 any")
	onEth0.Options.Interfaces, onBoth.Options.Interfaces = []string{"eth0"}, []string{"eth1", "eth0"}
	for unjudged, c := range map[string]targettest.Case{
		"eth1": onEth0, "master": fileCaseOf("worker tcp/6443"), "worker": fileCaseOf("master tcp/6443"),
	} {
		t.Run(unjudged, func(t *testing.T) {
			g, warns := NewWithT(t), ContainElement(MatchRegexp("storage .*also .*"+unjudged))
			g.Expect(brief(c.ApplyPlan(t, serving(both), target.Reset))).To(Equal("world tcp/3260"))
			g.Expect(c.Plan(t, targettest.Files(both), target.Sync).Left.Warnings).To(warns)
			g.Expect(c.Audit(t, targettest.Files(both)).Warnings).To(warns)
		})
	}
	NewWithT(t).Expect(brief(onBoth.ApplyPlan(t, serving(both), target.Reset))).To(BeEmpty())
}
