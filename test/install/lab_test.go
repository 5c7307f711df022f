//go:build linux && long

package install

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/internal/sandbox"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// One lab serves every way to install, and is itself the one that "go install" made.
func TestInstalledProgramsWorkWithTheCheckoutGone(t *testing.T) {
	prereq.Lab(t)
	c, installed, krew := newCheckout(t), t.TempDir(), prereq.GoTool(t, "sigs.k8s.io/krew/cmd/krew", "0.4.3")
	shell(t, c.dir, `CGO_ENABLED=0 GOBIN="$0" go install ./cmd/...`, installed)
	archives := release(t, c.dir)
	NewWithT(t).Expect(os.RemoveAll(c.dir)).To(Succeed())
	c.expectVersions(t, installed, "oc-commatrix", "commatrix-tests", "commatrix-lab", "commatrix-agent")

	t.Log("All is built")
	lab := program.NewLiveLab(t)
	lab.Path = filepath.Join(installed, "commatrix-lab")
	shell(t, t.TempDir(), `"$0" --state-dir "$1" up --nodes 1`, lab.Path, lab.State)
	u := user{sandbox.New(t), lab, lab.Line(t, "kubeconfig"), t.TempDir()}
	for name, path := range map[string]string{
		"oc": lab.Line(t, "tool", "oc"), "kubectl": lab.Line(t, "tool", "kubectl"), "kubectl-krew": krew,
	} {
		NewWithT(t).Expect(os.Symlink(path, filepath.Join(u.clients, name))).To(Succeed())
	}
	u.Admit(t, u.kubeconfig)

	t.Run("go install", func(t *testing.T) {
		u.usesPlugin(t, installed)
		u.usesSuite(t, installed)
	})
	t.Run("Krew", func(t *testing.T) {
		g, home := NewWithT(t), filepath.Join(u.Dir, ".krew")
		bin := filepath.Join(home, "bin")
		u.run(t, bin, "kubectl", "krew", "install", "--manifest", filepath.Join(archives, "commatrix.yaml"),
			"--archive", archiveOf(archives, "commatrix-tests")).Expect(t, 1, "checksum does not match")
		g.Expect(u.follows(t, "With Krew", archives, bin)).To(ContainSubstring(c.commit))
		g.Expect(strings.Fields(u.run(t, bin, "ls", bin).Stdout)).
			To(HaveEach(HaveSuffix("-commatrix")), "no agent is beside the link")
		u.usesPlugin(t, bin)
		for _, client := range []string{"kubectl", "oc"} {
			g.Expect(u.run(t, bin, client, "__complete", "commatrix", "fire").Stdout).To(HavePrefix("firewall\t"), client)
		}

		store := filepath.Join(home, "store", "commatrix", tag)
		g.Expect(os.Remove(filepath.Join(store, "commatrix-agent-linux-"+runtime.GOARCH))).To(Succeed())
		u.run(t, bin, "oc", "commatrix", "firewall", "status").Expect(t, 2, "is in "+store)
	})
	t.Run("archives", func(t *testing.T) {
		bin := filepath.Join(u.Dir, ".local", "bin")
		NewWithT(t).Expect(strings.Count(u.follows(t, "From an archive", archives, bin), c.commit)).To(Equal(2))
		u.usesSuite(t, bin)
	})
}

// user has oc, kubectl, Krew and a cluster, and can reach nothing else: not Krew's index either.
type user struct {
	*sandbox.Sandbox
	lab                 program.Lab
	kubeconfig, clients string
}

func (u user) run(t *testing.T, bin string, args ...string) program.Result {
	t.Helper()
	env := []string{
		"PATH=" + bin + ":" + u.clients + ":/usr/bin:/bin", "KUBECONFIG=" + u.kubeconfig, "KREW_NO_UPGRADE_CHECK=1",
	}
	return program.Run(t, u.Command(u.Dir, env, args...))
}

func (u user) usesPlugin(t *testing.T, bin string) {
	t.Helper()
	g := NewWithT(t)
	plugin := func(args ...string) { u.run(t, bin, append([]string{"oc", "commatrix"}, args...)...).Must(t) }
	rules := func() string { return u.lab.Run(t, "exec", "cp", "nft", "list", "tables").Must(t).Stdout }
	written := filepath.Join(u.Dir, "communication-matrix")
	g.Expect(os.RemoveAll(written)).To(Succeed())

	plugin("generate")
	g.Expect(read(t, written, "communication-matrix.csv")).To(ContainSubstring("Ingress,TCP,6443,default,kubernetes,"))
	plugin("firewall", "apply")
	g.Expect(rules()).To(ContainSubstring("table inet openshift_filter"))
	plugin("firewall", "remove")
	g.Expect(rules()).NotTo(ContainSubstring("openshift_filter"))
}

// usesSuite runs a spec that needs the agent.
func (u user) usesSuite(t *testing.T, bin string) {
	t.Helper()
	u.run(t, bin, "commatrix-tests", "run", "--suite", "firewall", "--focus", "as rendered").Expect(t, 0, "as rendered")
}

// follows runs the commands under a heading of the manual, in the directory of a release.
func (u user) follows(t *testing.T, heading, release, bin string) (output string) {
	t.Helper()
	block := regexp.MustCompile("(?s)## " + heading + "\n.*?```sh\n(.*?)```").
		FindStringSubmatch(read(t, "../../docs/guides/install.md"))
	NewWithT(t).Expect(block).NotTo(BeNil(), heading)
	script := `cd "$0"` + "\n" + strings.ReplaceAll(block[1], "amd64", runtime.GOARCH)
	return u.run(t, bin, "bash", "-ec", script, release).Must(t).Stdout
}
