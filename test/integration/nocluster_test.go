//go:build linux

package integration

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

var noKubeconfig = []string{"KUBECONFIG=" + os.DevNull}

// CI keeps a spec's history under its name, so a line may be added to this file but never changed.
func TestSpecNamesAreStable(t *testing.T) {
	got := program.Run(t, tests(t, noKubeconfig, "list", "--suite", "conformance", "-o", "names")).Must(t)
	NewWithT(t).Expect(got.Stdout).To(Equal(read(t, "testdata", "specs.txt")))
}

func TestARunThatCannotStartLeavesRedReports(t *testing.T) {
	gone := httptest.NewTLSServer(nil)
	gone.Close()
	badRow := file(t, "bad.csv", header+"Ingress,TCP,70000,,,,,worker,false\n")
	for name, test := range map[string]struct{ args, texts []string }{
		"no cluster":          {nil, []string{"names no cluster", "log in"}},
		"a cluster gone down": {[]string{"--server", gone.URL}, []string{"cannot reach the cluster at " + gone.URL}},
		"a missing kubeconfig": {
			[]string{"--kubeconfig", filepath.Join(t.TempDir(), "absent")}, []string{"absent", "--kubeconfig"},
		},
		"a bad row in the rules":    {[]string{"--matrix", badRow}, []string{"--matrix", "bad.csv", "70000"}},
		"a bad row in the document": {[]string{"--documented", badRow}, []string{"--documented", "bad.csv", "70000"}},
		"a bad test port":           {[]string{"--test-ports", "tcp/http"}, []string{"--test-ports", "http"}},
		"a focus on nothing":        {[]string{"--focus", "no such spec"}, []string{"leave no spec"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, wait := start(t, noKubeconfig, append([]string{"--suite", "conformance"}, test.args...)...)
			wait().expectCouldNotRun(t, test.texts...)
		})
	}
}

func TestBadUsage(t *testing.T) {
	for text, args := range map[string][]string{
		"name what to run":                {"run"},
		`"validaton" is not one of`:       {"run", "--suite", "validaton"},
		"--upgrade-command would not run": {"run", "--suite", "e2e", "--upgrade-command", "true"},
		"--e2e-command would not run":     {"run", "--suite", "firewall", "--e2e-command", "true"},
		"--matrix would not be used":      {"run", "--suite", "validation", "--matrix", "m.csv"},
		"--e2e-command would not run: select": {
			"run", "--suite", "conformance", "--focus", "upgrade", "--upgrade-command", "true", "--e2e-command", "true",
		},
		"--focus: error parsing regexp": {"run", "--suite", "e2e", "--focus", "["},
		"unknown flag: --sweet":         {"run", "--sweet", "e2e"},
	} {
		// In CI the red reports would otherwise land among the job's own.
		program.Run(t, tests(t, append([]string{"ARTIFACT_DIR="}, noKubeconfig...), args...)).Expect(t, 2, text)
	}
}

func TestAnInputIsNeverOverwritten(t *testing.T) {
	const content = header + "Ingress,TCP,7000,,edited,,,worker,false\n"
	path := file(t, "communication-matrix.csv", content)
	dir := filepath.Dir(path)
	program.Run(t, tests(t, noKubeconfig, "run", "--suite", "firewall", "--matrix", path, "--artifact-dir", dir)).
		Expect(t, 2, "would be overwritten")
	program.Run(t, program.Command(noKubeconfig, program.Build(t, "oc-commatrix"),
		"generate", "--from", smallDump, "--custom-entries-file", path, "--destDir", dir)).
		Expect(t, 2, "would be overwritten")
	NewWithT(t).Expect(read(t, path)).To(Equal(content))
}
