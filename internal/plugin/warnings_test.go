package plugin_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/prereq"
)

func TestAGroupWithoutAPoolKeepsItsPortsInItsNodesPool(t *testing.T) {
	g := NewWithT(t)
	args := []string{"generate", "--from", prereq.Shared(t, "data", "clusters", "gcp-4.18-ha"), "--format", "mc"}
	plain := must(t, append(args, "--destDir", "-", "--group", "master")...).stdout
	dir := t.TempDir()
	r := must(t, append(args, "--destDir", dir, "--custom-node-group", "cp=node-role.kubernetes.io/master")...)
	g.Expect(r.stderr).To(ContainSubstring("pool master has its nodes"))
	g.Expect(contentOfMachineConfig(t, read(t, dir, "mc-master.yaml"))).To(Equal(contentOfMachineConfig(t, plain)))

	g.Expect(must(t, append(args, "--destDir", dir)...).stderr).To(MatchRegexp(`mc-cp\.yaml is of a group that`))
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

func TestSourcesThatAreNotEnforcedAreNamed(t *testing.T) {
	entries := file(t, "e.csv", "Protocol,Port,NodeGroup,Sources\nTCP,7000,worker,192.0.2.7\n")
	args := onDump("generate", "--destDir", "-", "--format", "nft", "--custom-entries-file", entries)
	NewWithT(t).Expect(must(t, args...).stderr).To(ContainSubstring("the rules admit anyone"))
	NewWithT(t).Expect(must(t, append(args, "--restrict-sources")...).stderr).NotTo(ContainSubstring("admit anyone"))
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
