//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func pluginThroughClients(t *testing.T, c *cluster) {
	g := NewWithT(t)
	suite := c.suite(t, "validation")
	for _, client := range []string{"oc", "kubectl"} {
		plugins, work := t.TempDir(), t.TempDir()
		g.Expect(os.Symlink(program.Build(t, "oc-commatrix"), filepath.Join(plugins, client+"-commatrix"))).To(Succeed())
		plugin := func(args ...string) program.Result {
			env := []string{"KUBECONFIG=" + c.kubeconfig, "PATH=" + plugins}
			cmd := program.Command(env, c.Line(t, "tool", client), append([]string{"commatrix"}, args...)...)
			cmd.Dir = work
			return program.Run(t, cmd)
		}

		g.Expect(plugin("generate").Must(t).Stdout).To(BeEmpty())
		plugin("generate", "--format", "nft").Must(t)
		for _, name := range []string{"communication-matrix.csv", "communication-matrix-master.nft"} {
			g.Expect(read(t, work, "communication-matrix", name)).To(Equal(read(t, suite.dir, name)), client)
		}
		g.Expect(plugin("generate", "--help").Stdout).To(ContainSubstring(client + " commatrix generate"))
		plugin("generate", "--format", "xml").Expect(t, 2, `"xml"`)
	}
}

func pluginCustomised(t *testing.T, c *cluster) {
	dir := c.generate(t, "--format", "nft", "--custom-node-group", "edge=kubernetes.io/hostname=cp",
		"--customEntriesPath", file(t, "ours.csv", header+"Ingress,TCP,7001,,backup,,,edge,false\n"))
	cmd := program.Command(c.Env(), c.Path, "exec", "cp", "unshare", "--net", "sh", "-c", "nft -f - && nft list ruleset")
	cmd.Stdin = strings.NewReader(read(t, dir, "communication-matrix-edge.nft"))
	NewWithT(t).Expect(program.Run(t, cmd).Must(t).Stdout).
		To(ContainSubstring("tcp dport { 22, 2379-2380, 6443, 7001, 10250, 10256, 30000-32767 } accept"))
}
