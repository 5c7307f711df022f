//go:build linux

package manual

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

const ownRows = "Direction,Protocol,Port,Namespace,Service,Pod,Container,NodeGroup,Optional\n" +
	"Ingress,TCP,7000,,backup,,,master,true\n"

const firewalldZone = "public\npublic\n  target: default\n  interfaces: eth0\n  ports: 22/tcp\n  rich rules:\n"

// fixtures is the reader's own cluster and files, which the manual takes for granted.
type fixtures struct {
	kubeconfig string
	// byFlag has a file for each flag that reads one, and dumps one for each extension.
	byFlag, dumps map[string]string
	// samples has the rules of the targets whose own rendering cannot stand for them.
	samples map[string]string
	// placed is the files that no command of the manual has made.
	placed map[string]bool
}

func newFixtures(t *testing.T, m machine) fixtures {
	t.Helper()
	server, mustGather := apiserver.Start(t), prereq.Shared(t, "data", "clusters", "gcp-4.18-ha")
	m.Admit(t, server.Kubeconfig)
	testdata := inCheckout(t, "test/manual/testdata")
	run := func(args ...string) string {
		return program.Run(t, m.Command(testdata, m.env(server.Kubeconfig), args...)).Must(t).Stdout
	}
	run("kubectl", "create", "--filename=crds.yaml")
	run("kubectl", "wait", "--for=condition=Established", "--filename=crds.yaml")
	run("kubectl", "create", "--filename=cluster.yaml", "--filename=shop.yaml")
	archive := filepath.Join(m.Dir, "must-gather.tar.gz")
	run("tar", "--create", "--use-compress-program=gzip --fast", "--file", archive, "--directory", mustGather, ".")
	// The suite looks for these before it looks for a cluster.
	for _, name := range []string{"openshift-tests", "e2e.test", "ginkgo"} {
		must(t, os.WriteFile(filepath.Join(m.bin, name), []byte("#!/bin/sh\nexit 1\n"), 0o700))
	}
	// Without that Service, which tells one cluster from another, it can be given beside the must-gather.
	dump := run("kubectl", "get", "nodes,pods,services,endpointslices", "--all-namespaces", "--output=json",
		"--field-selector=metadata.name!=kubernetes")
	vendors := func(path string) string { return prereq.Shared(t, "data", "targets", path) }
	return fixtures{
		kubeconfig: server.Kubeconfig, placed: map[string]bool{},
		dumps: map[string]string{
			"": mustGather, ".gz": archive, ".json": write(t, dump), ".yaml": filepath.Join(testdata, "cluster.yaml"),
		},
		byFlag: map[string]string{
			"--custom-entries-file": write(t, ownRows),
			"--documented":          inCheckout(t, "docs-matrices/kubeadm-sno.csv"),
			"--matrix":              write(t, run("oc-commatrix", "generate", "--format=json", "--destDir=-")),
			"--policy":              write(t, run("oc-commatrix", "policy", "init")),
			"--waivers":             write(t, "formatVersion: 1\nwaivers: []\n"),
		},
		samples: map[string]string{
			"ingress-node-firewall": write(t, program.Run(t, m.Command(m.Dir, m.env(server.Kubeconfig), "oc-commatrix",
				"generate", "--format=ingress-node-firewall", "--interface=eth0", "--destDir=-")).Stdout),
			"firewalld":        write(t, firewalldZone),
			"nft":              write(t, `{"nftables": [{"table": {"family": "inet", "name": "filter", "handle": 1}}]}`),
			"managed ibm":      vendors("ibm/security-groups.legacy-one-cluster.json"),
			"metal-stack":      vendors("metal-stack/cluster-template.firewall-objects.yaml"),
			"more metal-stack": write(t, "apiVersion: v1\nkind: List\nitems: []\n"),
			"nmap":             vendors("nmap/tcp-all-ports.xml"),
			"psc":              inCheckout(t, "internal/check/psc/testdata/blue.synthetic.yaml"),
			"sni":              write(t, string(server.Config.CAData)),
		},
	}
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fixture")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// rulesOf returns a file of a target's rules. more is set for all but a command's first.
func (r *reader) rulesOf(t *testing.T, c command, target string, more bool) string {
	t.Helper()
	if target == "ibm" && slices.Contains(c.words, "--cluster-id") {
		target = "managed ibm"
	}
	if more && r.samples["more "+target] != "" {
		target = "more " + target
	}
	if r.samples[target] != "" {
		return r.samples[target]
	}
	generate := []string{"oc-commatrix", "generate", "--destDir=-", "--format", target}
	return write(t, program.Run(t, r.Command(r.Dir, r.env(r.kubeconfig), generate...)).Stdout)
}

var fileName = regexp.MustCompile(`\.(json|ya?ml|csv|xml|txt|crt|nft|gnmap)$`)

// provide makes the files that a command reads, unless an earlier one has. It returns the standard input.
func (r *reader) provide(t *testing.T, c command) (input string) {
	t.Helper()
	words, more := c.direct(), false
	for i, word := range words[1:] {
		flag, name, source := words[i], word, ""
		if strings.HasPrefix(word, "--") {
			flag, name, _ = strings.Cut(word, "=")
		}
		switch target, path, paired := strings.Cut(name, "="); {
		case flag == "--from" && name != "":
			source = cmp.Or(r.dumps[filepath.Ext(name)], r.dumps[""])
		case !fileName.MatchString(name):
		case r.byFlag[flag] != "":
			source = r.byFlag[flag]
		case flag == "--audit" && paired:
			name, source = path, r.rulesOf(t, c, target, false)
		case words[1] == "audit":
			source, more = r.rulesOf(t, c, words[2], more), true
		case words[1] == "diff":
			source = r.byFlag["--matrix"]
		}
		if source != "" {
			r.place(t, c.dir, source, filepath.Clean(name))
		}
	}
	if words[1] == "audit" && slices.Contains(words, "-") && c.input == "" { // from a program that was not run
		return read(t, r.rulesOf(t, c, words[2], false))
	}
	return c.input
}

// place also replaces an earlier fixture, and the empty file that is left by a command that was not run.
func (r *reader) place(t *testing.T, dir, source, name string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err == nil && info.Size() > 0 && !r.placed[path] {
		return
	}
	r.placed[path] = true
	program.Run(t, r.Command(dir, r.env(os.DevNull), "sh", "-ec", `mkdir -p "$(dirname "$1")"
		if [ -d "$0" ]; then ln -sfn "$0" "$1"; else cp "$0" "$1"; fi`, source, name)).Must(t)
}
