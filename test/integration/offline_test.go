//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// smallDump is a kind cluster of the nodes m1 and w1, whose one host-network pod is an add-on's.
const smallDump = "../../internal/command/plugin/testdata/cluster.yaml"

func offline(t *testing.T, env []string, args ...string) run {
	t.Helper()
	_, wait := start(t, append(env, noKubeconfig...), append([]string{"--suite", "validation"}, args...)...)
	return wait()
}

func TestTheMustGatherPassesAsGCPAndFailsAsAWS(t *testing.T) {
	g := NewWithT(t)
	from := []string{"--from", prereq.Shared(t, "data", "clusters", "gcp-4.18-ha")}
	r := offline(t, nil, append(from, "--exact")...)
	g.Expect(r.Code).To(BeZero())
	g.Expect(r.summary.Verdict).To(Equal(report.Partial))
	g.Expect(r.in(report.Passed)).To(ConsistOf(generated, documented, inUse))
	g.Expect(r.in(report.Skipped)).To(ConsistOf(listeners, hostServices))
	g.Expect(r.spec(t, documented).Notes).To(ContainElement(ContainSubstring("gcp-mno.csv")))

	r = offline(t, nil, append(from, "--documented", "../../docs-matrices/aws-mno.csv")...)
	g.Expect(r.Code).To(Equal(1))
	g.Expect(r.spec(t, documented).Message).To(ContainSubstring("tcp/10301"))
}

func TestADumpWithoutPodsDoesNotPass(t *testing.T) {
	r := offline(t, nil, "--from", prereq.Shared(t, "data", "clusters", "nodes-only-sno"), "--skip", "in use")
	r.expectRed(t, reasons{generated: {"the dump has no Pods", "the dump has no Services"}})
}

func TestAFailureIsPlacedAtItsSpec(t *testing.T) {
	r := offline(t, nil, "--from", smallDump, "--focus", "is documented", "--strict")
	NewWithT(t).Expect(read(t, r.dir, "ginkgo.log")).To(MatchRegexp(`In \[It\] at: \S*conformance/validation.go:\d+`))
}

func TestAPlatformWithoutADocumentFails(t *testing.T) {
	r := offline(t, nil, "--from", smallDump, "--from", onOpenStack(t))
	r.expectRed(t, reasons{documented: {"openstack", "--documented"}, inUse: {"--documented"}})
	NewWithT(t).Expect(r.spec(t, generated).Notes).To(ContainElement(MatchRegexp("(?i)openstack")))
}

func TestAFailedPreconditionIsSaidOnce(t *testing.T) {
	const cause = "there is no documented matrix for this cluster"
	g := NewWithT(t)
	args := []string{"--from", smallDump, "--from", onOpenStack(t)}
	r := offline(t, nil, args...)
	g.Expect(strings.Count(r.Stderr+r.Stdout, cause)).To(Equal(1))
	g.Expect(strings.Count(r.Stderr, "FAIL: ")).To(Equal(1))
	g.Expect(r.Stdout).To(MatchRegexp(`(?s)FAIL: 2 specs could not run without the documented matrix\n +` + cause +
		`.*oc commatrix generate.*` + documented + `\n.*` + inUse + `\n`))
	for _, name := range []string{documented, inUse} {
		g.Expect(junitIn(t, r.dir).of(t, name).Failure).To(ContainSubstring(cause))
	}

	r = offline(t, nil, append(args, "--output=json")...)
	g.Expect(strings.Count(r.Stderr, cause)).To(Equal(1), "a reader of the log is told too")
}

func TestAWideningOfTheBaselineFails(t *testing.T) {
	const noWider = "validation: the live matrix is no wider than the baseline"
	first := offline(t, nil, "--from", smallDump, "--focus", "is generated")
	args := []string{"--from", smallDump, "--focus", "baseline", "--baseline", first.dir}
	offline(t, nil, args...).expectGreen(t, 1)
	with := func(row string) []string {
		return append(args, "--custom-entries-file", file(t, "rows.csv", "Protocol,Port,NodeGroup,Action\n"+row))
	}
	offline(t, nil, with("TCP,7000,worker,allow")...).expectRed(t, reasons{noWider: {"tcp/7000"}})
	offline(t, nil, with("TCP,9100,worker,deny")...).expectGreen(t, 1)
}

func TestAnAddOnFailsOnlyUnderStrictUnlessExcused(t *testing.T) {
	g := NewWithT(t)
	args := []string{"--from", smallDump, "--focus", "is documented"}
	r := offline(t, nil, args...)
	r.expectGreen(t, 1)
	g.Expect(r.Stderr).To(ContainSubstring("warning: add-on meter-operator"))

	args = append(args, "--strict")
	offline(t, nil, args...).expectRed(t, reasons{documented: {"tcp/9100"}})
	offline(t, []string{
		"OPEN_PORTS_TO_IGNORE_IN_DOC_TEST_FILE=" + file(t, "ignore", header+"Ingress,TCP,9100,,,,,worker,false"),
		"OPEN_PORTS_TO_IGNORE_IN_DOC_TEST_FORMAT=csv",
	}, args...).expectGreen(t, 1)
}

func TestSavedSockets(t *testing.T) {
	const (
		kubelet = `tcp LISTEN 0 1 *:10250 *:* users:(("kubelet",pid=2,fd=3))` + "\n"
		master  = kubelet + `tcp LISTEN 0 1 *:6443 *:* users:(("kube-apiserver",pid=3,fd=3))` + "\n"
	)
	with := func(t *testing.T, m1, w1 string) run {
		args := []string{"--from", smallDump, "--focus", "listen", "--sockets", "m1=" + file(t, "m1", m1)}
		if w1 != "" {
			args = append(args, "--sockets", "w1="+file(t, "w1", w1))
		}
		return offline(t, nil, args...)
	}
	t.Run("random ports and reserved node ports are explained", func(t *testing.T) {
		r := with(t, master+`udp UNCONN 0 0 *:43586 *:* users:(("rpc.statd",pid=6,fd=3))
			tcp LISTEN 0 1 *:39681 *:* users:(("rpc.statd",pid=6,fd=4))
			tcp LISTEN 0 1 *:30808 *:* users:(("ovnkube",pid=5,fd=3))`, kubelet)
		r.expectGreen(t, 2)
		g := NewWithT(t)
		g.Expect(r.spec(t, listeners).Warnings).To(BeEmpty())
		g.Expect(r.spec(t, listeners).Notes).
			To(ContainElements(MatchRegexp("transient socket udp/43586"), MatchRegexp("tcp/30808.*reserve")))
	})
	t.Run("a Service that selects other pods is named", func(t *testing.T) {
		with(t, master+`tcp LISTEN 0 511 *:6385 *:* users:(("httpd",pid=7,fd=4))`, kubelet).expectRed(t, reasons{
			listeners: {"node m1", `process "httpd"`, "Service metal/ironic has this port, but selects other pods"},
		})
	})
	t.Run("an SCTP listener needs a row too", func(t *testing.T) {
		with(t, master, kubelet+"sctp LISTEN 0 5 *:38412 *:*").
			expectRed(t, reasons{listeners: {"Ingress,SCTP,38412,,,,,worker,false"}})
	})
	t.Run("a host service that is silent fails", func(t *testing.T) {
		with(t, kubelet, kubelet).expectRed(t, reasons{hostServices: {"nothing on node m1 listens on tcp/6443"}})
	})
	t.Run("a node without its file is not passed", func(t *testing.T) {
		with(t, master, "").expectRed(t, reasons{listeners: {"could not check node w1"}, hostServices: {"node w1"}})
	})
	t.Run("a line that cannot be read stops the run", func(t *testing.T) {
		with(t, master+"tcp LISTEN 0 1 0.0.0.0:ssh *:*", kubelet).expectCouldNotRun(t, "m1: line 3")
	})
}

func TestMicroShiftsRealSocketsAllHaveRows(t *testing.T) {
	dump := file(t, "edge.yaml", `{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Node, metadata: {name: edge,
		labels: {node.kubernetes.io/instance-type: rhde, node-role.kubernetes.io/master: ""}}}]}`)
	listing := prereq.Shared(t, "data", "ss", "microshift-2026-ss-tulpn.txt")
	offline(t, nil, "--from", dump, "--sockets", "edge="+listing, "--focus", "listen|is documented").expectGreen(t, 3)
}

// sameOffline holds the files of a live cluster against those of its dumps.
func sameOffline(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.startPod(t, "w2", "7009", "{containerPort: 7009}")
	c.kubectl(t, "create", "service", "nodeport", "shop", "--tcp=80", "--node-port=31080")
	t.Cleanup(func() { c.kubectl(t, "delete", "service", "shop") })

	// The manual's own commands, which must leave no gap.
	_, commands, _ := strings.Cut(read(t, "../../docs/reference/dumps.md"), "```sh\nwanted=")
	commands, _, _ = strings.Cut(commands, "```")
	saved, clusterInfo := t.TempDir(), t.TempDir()
	c.shell(t, "cd "+saved+"; wanted="+commands)
	c.kubectl(t, "cluster-info", "dump", "--all-namespaces", "--output-directory", clusterInfo)
	const kinds = "nodes,pods,services,endpointslices,configmaps"
	complete := []string{
		filepath.Join(saved, "cluster.json"),
		file(t, "all.yaml", c.kubectl(t, "get", kinds, "--all-namespaces", "--output=yaml")),
	}
	for format, name := range map[string]string{
		"csv": "communication-matrix.csv", "json": "communication-matrix.json", "mc": "mc-worker.yaml",
	} {
		live := read(t, c.generate(t, "--format", format), name)
		for _, dump := range complete {
			g.Expect(read(t, c.generate(t, "--format", format, "--from", dump), name)).To(Equal(live))
		}
	}
	// That dump has no EndpointSlices, nor ConfigMaps, which are gaps. Owners may differ, but here no port does.
	live := read(t, c.generate(t, "--format", "nft"), "communication-matrix-master.nft")
	for _, dump := range []string{clusterInfo,
		file(t, "stream", c.kubectl(t, "cluster-info", "dump", "--all-namespaces"))} {
		rules := c.generate(t, "--format", "nft", "--from", dump, "--allow-incomplete")
		g.Expect(read(t, rules, "communication-matrix-master.nft")).To(Equal(live))
	}

	online := c.suite(t, "validation")
	again := offline(t, nil, "--from", complete[0], "--sockets", online.dir)
	g.Expect(again.in(report.Failed)).To(And(ConsistOf(documented), Equal(online.in(report.Failed))))
	g.Expect(read(t, again.dir, "communication-matrix.csv")).
		To(And(Equal(read(t, online.dir, "communication-matrix.csv")), ContainSubstring(",31080,default,shop,")))
}

func hostOpenPorts(t *testing.T, c *cluster) {
	g := NewWithT(t)
	c.startPod(t, "w1", "7010", "")
	dir := c.generate(t, "--format", "nft", "--host-open-ports", "--debug-image", "localhost/minimal:lab")
	g.Expect(read(t, dir, "communication-matrix-worker.nft")).To(ContainSubstring("{ 22, 7010, 10250,"))
	g.Expect(read(t, dir, "communication-matrix-master.nft")).NotTo(ContainSubstring("7010"))
	g.Expect(read(t, dir, "matrix-diff-ss")).
		To(ContainSubstring("\n- Ingress,TCP,7010,default,,intruder,web,worker,false\n"))
	g.Expect(read(t, dir, "ss-generated-matrix.csv")).
		To(ContainSubstring("Ingress,TCP,2379,kube-system,,etcd,etcd,master,"))
	g.Expect(strings.Count(read(t, dir, "raw-ss-udp"), "node: ")).To(Equal(len(c.nodes)))
	g.Expect(filepath.Join(dir, "raw-ss-tcp")).To(BeARegularFile())
}

func TestADamagedDumpDoesNotPass(t *testing.T) {
	for kind, red := range map[string]bool{"Pod": true, "Event": false} {
		first := `{"apiVersion": "v1", "kind": "` + kind + `", "metadata": {"name": "a"}}`
		dir := filepath.Dir(file(t, "saved.json", `{"kind": "List", "items": [`+first+`, {"meta`))
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(read(t, smallDump)), 0o600)).To(Succeed())
		if r := offline(t, nil, "--from", dir, "--focus", "is generated"); red {
			r.expectRed(t, reasons{generated: {"damaged-file", "saved.json"}})
		} else {
			r.expectGreen(t, 1)
		}
	}
}
