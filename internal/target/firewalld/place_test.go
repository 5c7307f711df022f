package firewalld_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/firewalld"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func groupsCaseOf(rows ...string) targettest.Case {
	return targettest.Case{Target: firewalld.Target{}, Cluster: targettest.Located(targettest.Matrix(rows...), false)}
}

func renderedFiles(t *testing.T, c targettest.Case) (inputs []target.Input) {
	t.Helper()
	for _, file := range c.RoundTrip(t, nil).Files {
		inputs = append(inputs, target.Input{Name: file.Name, Text: string(file.Content)})
	}
	return inputs
}

func TestThePolicyInAGroupsFolderIsThatGroupsWhateverItsName(t *testing.T) {
	c := groupsCaseOf("master tcp/6443", "worker tcp/10250")
	for _, name := range []string{"block-worker", "worker", "worker-0"} {
		policy := target.Input{
			Name: "firewalld-master/policies/" + name + ".xml",
			Text: `<policy><ingress-zone name="ANY"/><egress-zone name="HOST"/>
				<rule><port port="6443" protocol="tcp"/><drop/></rule></policy>`,
		}
		targettest.Expect(t, c.Audit(t, append(renderedFiles(t, c), policy)).Findings, "missing master tcp/6443 0.0.0.0/0")
	}
}

func TestAStockServiceServesAllWhateverItsName(t *testing.T) {
	const zone = `<zone><service name="kube-worker"/></zone>`
	targettest.Expect(t, groupsCaseOf("master tcp/10250", "worker tcp/10250").Audit(t, []target.Input{
		{Name: "master/zones/site.xml", Text: zone},
		{Name: "worker/zones/site.xml", Text: zone},
		{Name: "stock/services/kube-worker.xml", Text: `<service><port port="10250" protocol="tcp"/></service>`},
	}).Findings)
}

func TestFirewalldsOwnFoldersNameNoGroup(t *testing.T) {
	targettest.Expect(t, groupsCaseOf("master tcp/6443", "services tcp/80").RoundTrip(t, nil).Findings)
}

func TestAServiceThatTwoGroupsClaimIsNotTakenForAStockOne(t *testing.T) {
	c := groupsCaseOf("master tcp/6443", "worker tcp/10250")
	listing := target.Input{Name: "master/kube-worker.txt", Text: "kube-worker\n  ports: 10250/tcp\n  includes:\n"}
	rules, err := c.Target.Read(append(renderedFiles(t, c), listing), c.Options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	_, err = rules.Audit(c.Cluster)
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("cannot be for both")))
}
