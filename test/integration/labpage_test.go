//go:build linux && long

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// keepPage copies a page into $ARTIFACT_DIR, if that is set, for people to look at.
func keepPage(t *testing.T, name, text string) string {
	t.Helper()
	if dir := os.Getenv("ARTIFACT_DIR"); dir != "" {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name+".html"), []byte(text), 0o644)).To(Succeed())
	}
	return text
}

func TestThePageOfALabRun(t *testing.T) {
	up(t).subtests(t,
		subtest{"a port that the rules lack", pageOfAClosedPort},
		// Last, since it cannot be undone.
		subtest{"a port that an upgrade brings", pageOfAnUpgrade},
	)
}

func pageOfAClosedPort(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.daemon(t, "cp", "checker",
		"sh -c 'while sleep 1; do socat -u /dev/null TCP:10.200.0.11:10256,connect-timeout=1; done'")
	r := c.suite(t, "validation,firewall,e2e", "--cut-undecided", "--matrix", c.matrixWithout(t, "tcp/10256", "worker"))
	text := keepPage(t, "closed-port", r.page(t))
	r.expectRed(t, reasons{reachable: {"tcp/10256"}, noDrops: {"tcp/10256"}})

	g.Expect(marksOf(text, "worker", "tcp/10256")).To(Equal([]string{"yes", "yes", "no", "no", "no"}))
	g.Expect(marksOf(text, "master", "tcp/10256")).To(Equal([]string{"yes", "yes", "yes", "yes", "no"}))
	g.Expect(marksOf(text, "worker", "tcp/10250")).To(HaveEach("yes"))
	g.Expect(section(text, "drops")).To(MatchRegexp(`(?s)real listener lost.*tcp/10256</code><td>w1<td>10.200.0.10`))
	g.Expect(section(text, "drops")).To(MatchRegexp(`(?s)Our own probes.*udp/9999</code><td>w1.*our own listener`))
	drawn, _, _ := strings.Cut(section(text, "observed"), "</svg>")
	g.Expect(drawn).To(And(ContainSubstring("udp 8472"), Not(MatchRegexp(`class="ports"[^>]*>[^<]*9999`))))
	g.Expect(section(text, "observed")).To(MatchRegexp(`are not drawn. They used .*udp/9999`))
	g.Expect(section(text, "additions")).To(And(ContainSubstring("Ingress,TCP,10256,"), ContainSubstring("--matrix")))
	g.Expect(section(text, "observed")).To(And(
		MatchRegexp(`worker to master: tcp .*6443`), MatchRegexp(`master to worker: tcp .*10250`)))
}

func pageOfAnUpgrade(t *testing.T, c *cluster) {
	manifest := hostNetworkPod(t, "w1", "9100", "{containerPort: 9100}")
	t.Cleanup(func() { c.kubectl(t, "delete", "--filename", manifest) })
	r := c.suite(t, "upgrade", "--focus", "version changes|matrix is generated", "--upgrade-command",
		"commatrix-lab upgrade && kubectl create --filename '"+manifest+"' && "+
			"kubectl wait --for=condition=Ready --timeout=3m pod/intruder")
	NewWithT(t).Expect(section(keepPage(t, "upgrade", r.page(t)), "upgrade")).
		To(MatchRegexp(`(?s)From 1\.33\S+ to 1\.34.*New ports \(1\).*tcp/9100.*the old rules close it`))
}
