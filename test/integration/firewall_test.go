//go:build linux

package integration

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func (c *cluster) firewallCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	program.Build(t, "commatrix-agent")
	if slices.Contains(args, "verify") {
		args = append([]string{"--destDir=" + t.TempDir()}, args...)
	}
	if slices.Contains(args, "apply") || slices.Contains(args, "rollback") {
		args = append([]string{briefWatch, "--destDir=" + t.TempDir()}, args...)
	}
	return program.Command(c.env, program.Build(t, "oc-commatrix"), append([]string{"firewall"}, args...)...)
}

func (c *cluster) firewall(t *testing.T, args ...string) program.Result {
	t.Helper()
	result := program.Run(t, c.firewallCommand(t, args...))
	result.LogOnFailure(t)
	return result
}

// rulesOn returns a node's table without its counters and records, or "" if it has none.
func (c *cluster) rulesOn(t *testing.T, node string) string {
	t.Helper()
	return c.on(t, node, "nft --stateless --terse list table inet openshift_filter 2>/dev/null || true")
}

func fromAuditToEnforcement(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.startPod(t, "w1", "7020", "")
	c.listen(t, "w1", "unused", "7021")
	t.Cleanup(func() { c.firewall(t, "remove").Must(t) })

	c.firewall(t, "apply", "--dry-run").Expect(t, 2, "node w1: tcp/7020", "node w1: tcp/7021", "No rule was changed")
	dry := c.firewall(t, "apply", "--dry-run", "--cut-undecided").Must(t)
	g.Expect(dry.Stdout).
		To(MatchRegexp(`group worker \(nodes w1, w2\):\n  mode: +none, to enforce\n  keeps: +tcp/22, tcp/10250`))
	g.Expect(dry.Stdout).To(ContainSubstring("closed although node w1 listens on tcp/7020"))
	g.Expect(dry.Stderr).To(MatchRegexp("do not govern them.*tcp/30000-32767"))
	c.expectClean(t)

	c.firewall(t, "apply", "--audit").Must(t)
	g.Expect(c.connects(t, "w2", "10.200.0.11:7020")).To(BeTrue(), "audit lets everything through")
	c.connects(t, "w2", "10.200.0.11:7022")
	c.on(t, "w2", "echo | socat -u - UDP-DATAGRAM:255.255.255.255:7023,broadcast,so-bindtodevice=eth0")
	dir := t.TempDir()
	drops := c.firewall(t, "drops", "--destDir", dir)
	g.Expect(drops.Code).To(Equal(1))
	g.Expect(drops.Stdout).To(And(
		MatchRegexp(`w1 +tcp/7020 +10.200.0.12 +1 +would drop +needed .*"httpd".* pod default/intruder, container web`),
		MatchRegexp(`w1 +tcp/7022 .* noise +nothing listened`), MatchRegexp(`w1 +udp/7023 .* noise +broadcast`)))

	mend := []string{
		"--custom-entries-file", filepath.Join(dir, "custom-entries-from-drops.csv"),
		"--custom-entries-file", file(t, "denied.csv", "Protocol,Port,NodeGroup,Action\nTCP,7021,worker,deny\n"),
	}
	enforced := c.firewall(t, append(mend, "apply")...).Must(t)
	g.Expect(enforced.Stdout).To(MatchRegexp(`mode: +audit, to enforce\n  opens: +tcp/7020\n`))
	g.Expect(c.connects(t, "w2", "10.200.0.11:7020")).To(BeTrue())
	g.Expect(c.connects(t, "w2", "10.200.0.11:7021")).To(BeFalse())
	g.Expect(c.firewall(t, append(mend, "drops", "--destDir", dir)...).Must(t).Stdout).
		To(MatchRegexp(`w1 +tcp/7021 .* dropped +denied`))
	g.Expect(c.firewall(t, append(mend, "status")...).Must(t).Stdout).To(MatchRegexp(`w2 +worker +enforce +true +none`))

	c.on(t, "cp", "nft delete table inet openshift_filter")
	c.on(t, "w2", "systemctl disable commatrix-firewall.service; nft insert rule inet openshift_filter OPENSHIFT accept")
	drifted := c.firewall(t, "status", "--policy=none")
	g.Expect(drifted.Code).To(Equal(1))
	g.Expect(drifted.Stdout).To(And(
		ContainSubstring("missing: node cp has no rules"), ContainSubstring("excess: node w1 opens tcp/7020"),
		ContainSubstring("node w2 loses its rules at a reboot, unlike node w1"),
		MatchRegexp(`w2 +worker +enforce +false`), MatchRegexp(`node w2 are not as rendered:\n(  .*\n)*  extra: +accept\n`)))

	c.suite(t, "firewall", "--focus", "as rendered", "--cut-undecided").
		expectRed(t, reasons{readBack: {"nodes cp, w1", "firewall remove"}})
}

func restrictedSources(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.startPod(t, "w1", "7024", "{containerPort: 7024}")
	c.kubectl(t, "annotate", "pod", "intruder", "commatrix.openshift.io/sources=10.200.0.1/32")
	t.Cleanup(func() { c.firewall(t, "remove").Must(t) })
	c.firewall(t, "apply", "--restrict-sources", "--no-persist").Must(t)

	g.Expect(c.connects(t, "outer", "10.200.0.11:7024")).To(BeTrue(), "the annotation's network")
	g.Expect(c.connects(t, "w2", "10.200.0.11:7024")).To(BeFalse())
	g.Expect(c.connects(t, "w2", "10.200.0.10:2379")).To(BeFalse(), "etcd answers the control plane only")
	g.Expect(c.connects(t, "w2", "10.200.0.10:6443")).To(BeTrue())
	dir := t.TempDir()
	g.Expect(c.firewall(t, "drops", "--destDir", dir).Stdout).
		To(And(MatchRegexp("tcp/7024 .* dropped +needed .*not to these nodes"), MatchRegexp("tcp/2379 .* attempt")))
	g.Expect(read(t, dir, "custom-entries-from-drops.csv")).
		To(And(MatchRegexp("Ingress,TCP,7024,.*,10.200.0.12/32,"), Not(ContainSubstring("2379"))))
}

// withAccounts applies the RBAC manifests until the test ends. as gives the flag for one of their accounts.
func (c *cluster) withAccounts(t *testing.T) (as func(account string) string) {
	t.Helper()
	manifests := []string{"--filename", "../../manifests/rbac-read.yaml", "--filename", "../../manifests/rbac-suite.yaml"}
	c.kubectl(t, append([]string{"create"}, manifests...)...)
	t.Cleanup(func() { c.kubectl(t, append([]string{"delete"}, manifests...)...) })
	return func(account string) string {
		return "--kubeconfig=" + c.kubeconfigWithToken(t, c.kubectl(t, "create", "token", "--namespace=commatrix", account))
	}
}

// strictest is the whole suite under every restriction, with reboots, as an account that has only the manifests' roles.
func strictest(t *testing.T, c *cluster) {
	g, as := NewWithT(t), c.withAccounts(t)
	reader := program.Run(t, program.Command(nil, program.Build(t, "oc-commatrix"), "generate", "--destDir=-",
		as("reader")))
	g.Expect(reader.Must(t).Stdout).To(Equal(read(t, c.generate(t), "communication-matrix.csv")))
	g.Expect(reader.Stderr).NotTo(ContainSubstring("warning"))
	c.suite(t, "validation", as("reader")).expectCouldNotRun(t, "missing RBAC", "create pods")

	r := c.suite(t, "validation,firewall,e2e", as("suite"), "--strict", "--restrict-sources", "--guard-nat",
		"--reboot-command", "commatrix-lab reboot")
	r.expectGreen(t, 28)
	g.Expect(r.spec(t, restricted).Notes).
		To(ContainElement(MatchRegexp("node cp dropped and recorded .* restricted tcp/2379")))
	g.Expect(r.spec(t, rebooted).Notes).To(ContainElements(
		"node w1 of group worker was rebooted", "node cp of group master was rebooted"))
	g.Expect(read(t, r.dir, "applied-worker.nft")).NotTo(ContainSubstring("30000-32767"))
}
