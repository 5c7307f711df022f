//go:build linux

package integration

import (
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

const exercised = "e2e: every node's traffic is read, and the rows that it exercised are counted"

// startObserving returns once every node has its table.
func (c *cluster) startObserving(t *testing.T, args ...string) (*exec.Cmd, func() program.Result) {
	t.Helper()
	program.Build(t, "commatrix-agent")
	cmd := program.Command(c.env, program.Build(t, "oc-commatrix"), append([]string{"observe"}, args...)...)
	wait := program.Start(t, cmd)
	for _, node := range c.nodes {
		NewWithT(t).Eventually(func() string { return c.on(t, node, "nft list tables") }).
			Should(ContainSubstring("commatrix_observe_"))
	}
	return cmd, wait
}

// knock has a node, or "outer", say a word to an address every second, until the test ends.
func (c *cluster) knock(t *testing.T, from, unit, address string) {
	c.daemon(t, from, unit, "sh -c 'while sleep 1; do echo x | socat -u - "+address+"; done'")
}

func observedTraffic(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.listen(t, "w1", "backup", "7030")
	c.startPod(t, "w2", "7031", "{containerPort: 7031}")
	c.kubectl(t, "label", "pod", "intruder", "app=intruder")
	c.kubectl(t, "expose", "pod", "intruder", "--port=7031")
	t.Cleanup(func() { c.kubectl(t, "delete", "service", "intruder") })
	c.knock(t, "w2", "to-backup", "TCP:10.200.0.11:7030")
	c.knock(t, "cp", "to-intruder", "TCP:10.200.0.12:7031")
	c.knock(t, "w1", "to-outside", "UDP:10.200.0.1:7032")

	dir := t.TempDir()
	_, wait := c.startObserving(t, "--duration", "12s", "--destDir", dir) // a kubelet renews its lease every 10 s
	seen := wait()
	seen.Expect(t, 1)
	g.Expect(seen.Stdout).To(MatchRegexp(`(?s)Rows in use.*master +tcp/6443 [^\n]*worker` +
		`.*worker +tcp/7031 [^\n]* master\n.*worker +tcp/10250 [^\n]* master\n` +
		`.*Rows that nobody used.*worker +tcp/22 .*no row covers.*worker +tcp/7030 .socat. +worker +needed: ` +
		`.*backup.service.*missing: no row of group worker covers tcp/7030, to which worker talked`))
	g.Expect(read(t, dir, "egress-observed.csv")).To(And(
		ContainSubstring("\nEgress,UDP,7032,,,,,worker,false,10.200.0.1/32,,observed,"),
		ContainSubstring("\nEgress,TCP,6443,,,,,worker,false,master,,observed,")))
	c.expectClean(t)

	c.shell(t, `oc() { kubectl "$@"; }; . `+filepath.Join(dir, "source-annotations.sh"))
	t.Cleanup(func() { c.firewall(t, "remove").Must(t) })
	c.firewall(t, "apply", "--restrict-sources", "--no-persist",
		"--custom-entries-file", filepath.Join(dir, "custom-entries-from-traffic.csv")).Must(t)
	g.Expect(c.connects(t, "w2", "10.200.0.11:7030")).To(BeTrue())
	g.Expect(c.connects(t, "cp", "10.200.0.11:7030")).To(BeFalse())
	g.Expect(c.connects(t, "cp", "10.200.0.12:7031")).To(BeTrue())
	g.Expect(c.connects(t, "w1", "10.200.0.12:7031")).To(BeFalse())
}
