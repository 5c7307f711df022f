package plugin_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	exporterRow = "Ingress,TCP,9100,meters,,exporter,proxy,worker,false\n"
	kubelet     = `tcp LISTEN 0 1 *:10250 *:* users:(("kubelet",pid=2,fd=3))` + "\n"
)

func TestEachFormatWritesItsFiles(t *testing.T) {
	const policy = "node-disruption-policy.yaml"
	for format, want := range map[string][]string{
		"csv": {"communication-matrix.csv"}, "JSON": {"communication-matrix.json"}, "yaml": {"communication-matrix.yaml"},
		"markdown": {"communication-matrix.md"},
		"nft":      {"communication-matrix-master.nft", "communication-matrix-worker.nft"},
		"butane":   {"butane-master.yaml", "butane-worker.yaml", policy},
		"mc":       {"mc-master.yaml", "mc-worker.yaml", policy},
	} {
		NewWithT(t).Expect(slices.Collect(maps.Keys(generate(t, "--format", format)))).To(ConsistOf(want), format)
	}
}

func TestEveryTableMeansTheSame(t *testing.T) {
	csv := file(t, "m.csv", generate(t)["communication-matrix.csv"])
	for _, args := range [][]string{{"--format", "json"}, {"--format", "yaml"}, {"--wide"}} {
		g := NewWithT(t)
		text := must(t, onDump(append([]string{"generate", "--destDir", "-"}, args...)...)...).stdout
		g.Expect(text).To(And(ContainSubstring("10.0.0.0/8"), ContainSubstring("meter-operator")))
		g.Expect(run(t, text, "diff", csv, "-").err).NotTo(HaveOccurred())
	}
}

func TestOldSpellingsOfFlags(t *testing.T) {
	entries := file(t, "entries", `[{"direction": "ingress", "protocol": "UDP", "port": 514, "nodeRole": "edge"}]`)
	for _, args := range [][]string{
		{"--customEntriesPath", entries, "--customEntriesFormat", "json", "--debug"},
		{"--custom-entries-path", entries, "--custom-entries-format", "JSON"},
		{"--custom-entries-file", entries, "--customEntriesPath", "", "--customEntriesFormat", ""},
	} {
		args = append([]string{"generate", "--dest-dir", "-", "--custom-node-group", "edge=zone=east"}, args...)
		NewWithT(t).Expect(must(t, onDump(args...)...).stdout).To(ContainSubstring("Ingress,UDP,514,,,,,edge,false,"))
	}
}

func TestTheFilesOfAGroupThatIsGoneGoWithIt(t *testing.T) {
	for _, format := range []string{"nft", "mc", "butane", "aws", "firewalld", "nmap"} {
		g, dir := NewWithT(t), t.TempDir()
		generate := func(args ...string) []string {
			run(t, "", onDump(append([]string{"generate", "--format", format, "--destDir", dir}, args...)...)...)
			names, _ := filepath.Glob(filepath.Join(dir, "*edge*"))
			return names
		}
		g.Expect(generate("--custom-node-group=edge=zone=east")).NotTo(BeEmpty(), format)
		workers := file(t, "workers.csv", "Protocol,Port,NodeGroup\nTCP,10250,worker\n")
		run(t, "", "generate", "--format", format, "--destDir", dir, "--matrix", workers)
		g.Expect(filepath.Glob(filepath.Join(dir, "*edge*"))).NotTo(BeEmpty(), "%s of a part of the matrix", format)
		g.Expect(generate()).To(BeEmpty(), format)
	}
}

func TestOperatorGivesItsOwnRowsOnly(t *testing.T) {
	NewWithT(t).Expect(generate(t, "--operator", "meter-operator")).
		To(And(HaveLen(1), HaveKeyWithValue("communication-matrix.csv",
			MatchRegexp(`\A.*\n`+strings.TrimSpace(exporterRow)+`,10.0.0.0/8,.*\n\z`))))
}

func TestRulesOnStandardOutput(t *testing.T) {
	g := NewWithT(t)
	files := generate(t, "--format", "nft")
	one := must(t, onDump("generate", "--format", "nft", "--destDir", "-", "--group", "worker")...)
	g.Expect(one.stdout).To(Equal(files["communication-matrix-worker.nft"]))

	all := must(t, onDump("generate", "--format", "nft", "--destDir", "-")...)
	g.Expect(all.stdout).To(HavePrefix("==> communication-matrix-master.nft <==\n"), "nft must not load this")
	g.Expect(all.stderr).To(ContainSubstring("--group"))
}

// savedSockets has a listener without a row, a transient one, and one that reserves a node port.
func savedSockets(t *testing.T) []string {
	return []string{
		"--sockets", "m1=" + file(t, "m1", kubelet+`tcp LISTEN 0 1 *:6443 *:* users:(("kube-apiserver",pid=3,fd=3))
tcp LISTEN 0 1 *:12345 *:* users:(("backup",pid=4,fd=3))
tcp LISTEN 0 1 *:30808 *:* users:(("ovnkube",pid=5,fd=3))
udp UNCONN 0 0 0.0.0.0:43586 0.0.0.0:* users:(("rpc.statd",pid=6,fd=3))`),
		"--sockets", "w1=" + file(t, "w1", kubelet),
	}
}

func TestSocketsAddToTheRulesAndReplaceNothing(t *testing.T) {
	g := NewWithT(t)
	files := generate(t, append(savedSockets(t), "--format", "nft")...)
	rules := files["communication-matrix-master.nft"]
	g.Expect(rules).To(ContainSubstring("tcp dport { 6443, 10250, 12345, 30000-32767 } accept"))
	g.Expect(rules).NotTo(ContainSubstring("43586"))
	g.Expect(files["communication-matrix-worker.nft"]).To(And(
		ContainSubstring("tcp dport { 10250, 30000-32767 }"), ContainSubstring("ip saddr { 10.0.0.0/8 } tcp dport { 9100 }")))

	g.Expect(contentOfMachineConfig(t, generate(t, append(savedSockets(t), "--format", "mc")...)["mc-master.yaml"])).
		To(Equal(rules))
	g.Expect(contentOfButane(t, generate(t, append(savedSockets(t), "--format", "butane")...)["butane-master.yaml"])).
		To(Equal(rules))
}

func TestSocketsAreComparedWithTheMatrix(t *testing.T) {
	g := NewWithT(t)
	files := generate(t, savedSockets(t)...)
	g.Expect(files["communication-matrix.csv"]).To(Equal(generate(t)["communication-matrix.csv"]))
	g.Expect(files["ss-generated-matrix.csv"]).To(And(ContainSubstring(",12345,,backup,"), Not(ContainSubstring("43586"))))
	g.Expect(files["raw-ss-tcp"]).To(MatchRegexp(`(?s)^node: m1\nLISTEN .*\nnode: w1\nLISTEN [^\n]*kubelet[^\n]*\n$`))
	g.Expect(files["matrix-diff-ss"]).To(Equal(header + `Ingress,TCP,6443,default,kubernetes,,,master,false
Ingress,TCP,10250,,kubelet,,,master,false
- Ingress,TCP,12345,,backup,,,master,false
+ ` + exporterRow + `Ingress,TCP,10250,,kubelet,,,worker,false
Ingress,TCP,30000-32767,,node ports,,,,true
+ Ingress,UDP,30000-32767,,node ports,,,,true
`))
}

func TestANodeWithoutSavedSocketsIsNamed(t *testing.T) {
	r := must(t, onDump("generate", "--destDir", "-", "--sockets", "w1="+file(t, "w1", kubelet))...)
	NewWithT(t).Expect(r.stderr).To(ContainSubstring("warning: listeners may be missing on node m1"))
}

func TestBadInputWritesNothing(t *testing.T) {
	for want, args := range map[string][]string{
		`"xml" is not one of`:       {"--format", "xml"},
		"bad.json: line 2":          {"--customEntriesPath", file(t, "bad.json", "[\n"+`{"protocol": "TCP", "port": 0}]`)},
		`"wroker", which matches`:   {"--custom-entries-file", file(t, "ours.csv", "Protocol,Port,Role\nUDP,514,wroker")},
		"no node matches":           {"--custom-node-group", "edge=zone=west"},
		"in two custom groups":      {"--custom-node-group", "a=zone", "--custom-node-group", "b=zone=east"},
		`are ["meter-operator"]`:    {"--operator", "metre"},
		"would cut a node off":      {"--operator", "meter-operator", "--format", "nft"},
		"cluster's: master, worker": {"--group", "infra"},
		"a dump has no sockets":     {"--host-open-ports"},
		`no Linux node "w9"`:        {"--sockets", "w9=" + file(t, "w9", kubelet)},
		"w1: line 2": {"--sockets", "w1=" +
			file(t, "w1", kubelet+strings.Replace(kubelet, "10250", "ssh", 1))},
		"--from": {"--from", "absent"},
	} {
		g, dir := NewWithT(t), filepath.Join(t.TempDir(), "out")
		r := run(t, "", onDump(append([]string{"generate", "--destDir", dir}, args...)...)...)
		g.Expect(r.err).To(MatchError(ContainSubstring(want)))
		g.Expect(dir).NotTo(BeAnExistingFile())
	}
}

func TestForReleaseAddsWhatTheDocumentAdds(t *testing.T) {
	doc := file(t, "doc.csv", "Protocol,Port,NodeGroup,Since\n"+
		"TCP,7001,worker,\nTCP,7002,worker,1.35\nTCP,7003,worker,1.36\n")
	files := generate(t, "--format", "nft", "--for-release", "1.35", "--documented", doc)
	NewWithT(t).Expect(files["communication-matrix-worker.nft"]).
		To(ContainSubstring("tcp dport { 7002, 10250, 30000-32767 }"))
}
