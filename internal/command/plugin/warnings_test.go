package plugin_test

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

func TestAGroupWithoutAPoolKeepsItsPortsInItsNodesPool(t *testing.T) {
	g := NewWithT(t)
	args := []string{"generate", "--from", prereq.Shared(t, "data", "clusters", "gcp-4.18-ha"), "--format", "mc"}
	g.Expect(run(t, "", append(args, "--destDir", "-")...).err).To(MatchError(ContainSubstring("missing-tenants")))
	args = append(args, "--allow-incomplete")
	g.Expect(must(t, append(args, "--destDir", "-")...).stderr).NotTo(ContainSubstring("etcd is open to any"))
	plain := must(t, append(args, "--destDir", "-", "--group", "master")...).stdout
	dir := t.TempDir()
	r := must(t, append(args, "--destDir", dir, "--custom-node-group", "cp=node-role.kubernetes.io/master")...)
	g.Expect(r.stderr).To(ContainSubstring("pool master has its nodes"))
	g.Expect(contentOfMachineConfig(t, read(t, dir, "mc-master.yaml"))).To(Equal(contentOfMachineConfig(t, plain)))

	g.Expect(must(t, append(args, "--destDir", dir)...).stderr).To(ContainSubstring("mc-cp.yaml, whose group"))
}

func TestForReleaseSaysWhatItDid(t *testing.T) {
	g := NewWithT(t)
	with := func(release, rows string) result {
		doc := file(t, "doc.csv", "Protocol,Port,NodeGroup,Since\n"+rows)
		return run(t, "", onDump("generate", "--destDir", "-", "--for-release", release, "--documented", doc)...)
	}
	g.Expect(with("1.35", "TCP,7002,worker,1.35").stderr).To(ContainSubstring("also opens [tcp/7002]"))
	g.Expect(with("1.35", "TCP,7002,worker,").stderr).To(ContainSubstring("adds nothing"))
	g.Expect(with("1.4", "TCP,7002,worker,1.40").err).To(MatchError(ContainSubstring("older than the cluster's 1.34.3")))
}

func TestAnEntrysSourcesAndDeniesHoldWithoutAFlag(t *testing.T) {
	g := NewWithT(t)
	with := func(rows string, args ...string) result {
		entries := file(t, "e.csv", "Protocol,Port,NodeGroup,Sources,Action\n"+rows)
		usual := onDump("generate", "--destDir=-", "--group=worker", "--custom-entries-file", entries)
		return run(t, "", append(usual, args...)...)
	}
	g.Expect(with("TCP,7000,worker,192.0.2.7,\n", "--format=nft").stdout).
		To(ContainSubstring("ip saddr { 192.0.2.7/32 } tcp dport { 7000 } accept"))
	g.Expect(with("TCP,10250,worker,192.0.2.7,\n").stderr).To(ContainSubstring("an allow only adds"))
	g.Expect(with("TCP,9100,,,deny\n", "--format=nft").stdout).NotTo(ContainSubstring("{ 9100 }"))
	g.Expect(with("TCP,9100,,,deny\n").stdout).To(MatchRegexp(`TCP,9100,.*,deny\n`))

	const vital = "TCP,10250,worker,198.51.100.0/24,deny\n"
	for _, format := range []string{"--format=nft", "--format=firewalld"} {
		refused := run(t, "", onDump("generate", "--destDir=-", format, "--custom-entries-file",
			file(t, "e.csv", "Protocol,Port,NodeGroup,Sources,Action\n"+vital))...)
		g.Expect(refused.err).To(MatchError(ContainSubstring("tcp/10250 (the kubelet)")), format)
	}
	stored := file(t, "m.json", must(t, onDump("generate", "--format=json", "--destDir=-")...).stdout)
	denies := file(t, "e.csv", "Protocol,Port,NodeGroup,Sources,Action\n"+vital)
	alone := []string{"generate", "--destDir=-", "--format=firewalld", "--matrix", stored, "--custom-entries-file", denies}
	for _, args := range [][]string{alone, onDump(alone...)} {
		g.Expect(run(t, "", args...).err).To(MatchError(ContainSubstring("denies tcp/10250 (the kubelet)")))
	}
	g.Expect(with(vital, "--format=nft", "--force").err).NotTo(HaveOccurred())
}

func TestAGapIsPrintedWithAMatrixAndStopsItsRules(t *testing.T) {
	g := NewWithT(t)
	dump := "--from=" + file(t, "node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: w1}}")
	written := must(t, "generate", dump, "--format=json", "--destDir=-")
	g.Expect(written.stderr).To(ContainSubstring("gap: missing-objects"))
	g.Expect(written.stdout).To(ContainSubstring(`"kind": "unknown-network-plugin"`))
	for _, source := range [][]string{
		{dump, "--format=nft"}, {dump, "--format=mc"}, {dump, "--format=firewalld"},
		{dump, "--format=nft", "--group=worker", "--sockets", "w1=" + file(t, "w1", kubelet)},
		{"--matrix", file(t, "m.json", written.stdout), "--format=firewalld"},
	} {
		dir := filepath.Join(t.TempDir(), "rules")
		args := append([]string{"generate", "--destDir", dir}, source...)
		g.Expect(run(t, "", args...).err).To(MatchError(ContainSubstring("--allow-incomplete")), "%v", source)
		g.Expect(dir).NotTo(BeADirectory())
		must(t, append(args, "--allow-incomplete")...)
	}
}

func TestAnotherNodesSocketsAreRefused(t *testing.T) {
	r := run(t, "", onDump("generate", "--destDir", "-", "--sockets", "w1="+file(t, "f", "node: m1\n"+kubelet))...)
	NewWithT(t).Expect(r.err).To(MatchError(ContainSubstring("says that it is of node m1")))
}

func TestTheKernelsNFSPortsAreNotOpenedButATunnelsIs(t *testing.T) {
	const kernel = "tcp LISTEN 0 64 *:38467 *:*\nudp UNCONN 0 0 *:51234 *:*\nudp UNCONN 0 0 *:51820 *:*\n"
	rules := func(listing string) string {
		return generate(t, "--format", "nft", "--sockets", "w1="+file(t, "w1", listing))["communication-matrix-worker.nft"]
	}
	g := NewWithT(t)
	g.Expect(rules(kubelet + kernel)).To(And(ContainSubstring("38467"), ContainSubstring("51234")))
	g.Expect(rules(kubelet + kernel + `udp UNCONN 0 0 127.0.0.1:708 *:* users:(("rpc.statd",pid=6,fd=3))`)).
		To(And(Not(ContainSubstring("38467")), Not(ContainSubstring("51234")), ContainSubstring("51820")))
}

func TestADHCPv6ClientOfAnIPv4ClusterGetsItsRow(t *testing.T) {
	dump := file(t, "node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: w1}}")
	matrixWith := func(listing string) string {
		return must(t, "generate", "--from", dump, "--destDir", "-", "--sockets", "w1="+file(t, "w1", listing)).stdout
	}
	NewWithT(t).Expect(matrixWith(kubelet)).NotTo(ContainSubstring(",546,"))
	NewWithT(t).Expect(matrixWith(kubelet + "udp UNCONN 0 0 [fe80::1]%ens4:546 *:*")).To(ContainSubstring("UDP,546,"))
}
