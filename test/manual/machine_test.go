//go:build linux

package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/internal/sandbox"
)

func TestMain(m *testing.M) { program.Main(m) }

// machine is a user's: a sandbox with the programs and the real clients installed.
type machine struct {
	*sandbox.Sandbox
	bin string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	if testing.Short() {
		t.Skip("builds the programs and fetches oc and kubectl, which -short leaves out")
	}
	m := machine{sandbox.New(t), t.TempDir()}
	lab, plugin := program.NewLab(t), program.Build(t, "oc-commatrix")
	for name, path := range map[string]string{
		"oc": lab.Line(t, "tool", "oc"), "oc-commatrix": plugin, "oc_complete-commatrix": plugin,
		"kubectl": lab.Line(t, "tool", "kubectl"), "kubectl-commatrix": plugin, "kubectl_complete-commatrix": plugin,
		"commatrix-tests": program.Build(t, "commatrix-tests"), "commatrix-lab": lab.Path,
	} {
		must(t, os.Symlink(path, filepath.Join(m.bin, name)))
	}
	return m
}

func (m machine) env(kubeconfig string) []string {
	return []string{"PATH=" + m.bin + ":" + os.Getenv("PATH"), "KUBECONFIG=" + kubeconfig}
}

// run runs a command without a cluster.
func (m machine) run(t *testing.T, args ...string) program.Result {
	t.Helper()
	return program.Run(t, m.Command(m.Dir, m.env(os.DevNull), args...))
}

// offered returns what a program offers for the last of the words, each with a tab before any description.
func (m machine) offered(t *testing.T, words ...string) []string {
	t.Helper()
	lines := strings.Split(m.complete(t, words).Must(t).Stdout, "\n")
	return lines[:len(lines)-2] // the last is the directive
}

func (m machine) complete(t *testing.T, words []string) program.Result {
	t.Helper()
	return m.run(t, append([]string{words[0], "__complete"}, words[1:]...)...)
}

// expectParses has a program find a command and parse its flags. Cobra does that to complete a line, and runs nothing.
func (m machine) expectParses(t *testing.T, c command) {
	t.Helper()
	words := append(c.direct(), "--")
	if words[1] == "run-in-pod" { // which hands its flags on
		words[1] = "run"
	}
	if r := m.complete(t, words); r.Code != 0 || strings.Contains(r.Stderr, "[Error]") {
		t.Errorf("%s: %s", c.at(), r.Stderr)
	}
}

// workDir returns a new directory with the data that the root of the checkout has.
func (m machine) workDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(m.Dir, "work-") //nolint:usetesting // it must be in the sandbox
	must(t, err)
	for _, name := range []string{"docs-matrices", "manifests"} {
		must(t, os.Symlink(inCheckout(t, name), filepath.Join(dir, name)))
	}
	return dir
}

func inCheckout(t *testing.T, path string) string {
	t.Helper()
	full, err := filepath.Abs(filepath.Join("..", "..", path))
	must(t, err)
	return full
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
