//go:build linux

package integration

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// This file is a stand-in for openshift-tests: it calls an extension and reads its output in the same way, but
// strictly. Its types are the protocol's, and share nothing with the product's.

type originSuite struct {
	Name             string   `json:"name"`
	Description      string   `json:"description"`
	Parents          []string `json:"parents,omitempty"`
	Qualifiers       []string `json:"qualifiers,omitempty"`
	ClusterStability string   `json:"clusterStability,omitempty"`
	TestTimeout      int64    `json:"testTimeout,omitempty"`
}

type originComponent struct {
	Product string `json:"product"`
	Type    string `json:"type"`
	Name    string `json:"name"`
}

type originImage struct {
	Index    int    `json:"index"`
	Registry string `json:"registry"`
	Name     string `json:"name"`
	Version  string `json:"version"`
}

type originInfo struct {
	APIVersion string `json:"apiVersion"`
	Source     struct {
		Commit       string `json:"commit"`
		BuildDate    string `json:"build_date"`
		GitTreeState string `json:"git_tree_state"`
	} `json:"source"`
	Component originComponent `json:"component"`
	Suites    []originSuite   `json:"suites"`
	Images    []originImage   `json:"images"`
}

type originTest struct {
	Name      string              `json:"name"`
	Labels    map[string]struct{} `json:"labels"`
	Resources struct {
		Isolation struct{} `json:"isolation"`
	} `json:"resources"`
	Source              string   `json:"source"`
	Lifecycle           string   `json:"lifecycle"`
	EnvironmentSelector struct{} `json:"environmentSelector"`
}

type originResult struct {
	Name      string `json:"name"`
	Lifecycle string `json:"lifecycle"`
	Duration  int64  `json:"duration"`
	StartTime string `json:"startTime"`
	EndTime   string `json:"endTime"`
	Result    string `json:"result"`
	Output    string `json:"output"`
	Error     string `json:"error,omitempty"`
}

// strictly decodes one value. Writing it again shows any field that is missing, unknown, or in another case.
func strictly[T any](t *testing.T, text string) (value T) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(json.Unmarshal([]byte(text), &value)).To(Succeed(), text)
	g.Expect(json.Marshal(value)).To(MatchJSON(text))
	return value
}

// jsonLines decodes the lines that start with a brace, which must be the last ones.
func jsonLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(text).To(HaveSuffix("\n"))
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "{") {
			values = append(values, strictly[T](t, line))
		} else {
			g.Expect(values).To(BeEmpty(), "%q follows a line of %s", line, reflect.TypeFor[T]())
		}
	}
	return values
}

// merged starts a command with one pipe for both its streams.
func merged(t *testing.T, cmd *exec.Cmd) (wait func() program.Result) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	NewWithT(t).Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() program.Result {
		_ = cmd.Wait() // the code is in the result
		result := program.Result{Args: cmd.Args, Stdout: output.String(), Code: cmd.ProcessState.ExitCode()}
		result.LogOnFailure(t)
		return result
	}
}

// extension returns a command of the extension, whose artifacts go to a temporary directory unless env names one.
func extension(t *testing.T, env []string, args ...string) *exec.Cmd {
	t.Helper()
	return tests(t, slices.Concat(noKubeconfig, []string{"EXTENSION_ARTIFACT_DIR=" + t.TempDir()}, env), args...)
}

func fullName(name string) string { return "[sig-network] commatrix " + name }

// resultsOf checks all that the protocol asks of the output of run-test, and returns the results by short name.
func resultsOf(t *testing.T, got program.Result, names ...string) map[string]originResult {
	t.Helper()
	g := NewWithT(t)
	byName, answered, code := map[string]originResult{}, []string{}, 0
	for _, r := range jsonLines[originResult](t, got.Stdout) {
		byName[short(r.Name)], answered = r, append(answered, short(r.Name))
		const layout = "2006-01-02 15:04:05.000000 UTC"
		start, err := time.Parse(layout, r.StartTime)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(start).To(BeTemporally("~", time.Now(), time.Hour))
		g.Expect(time.Parse(layout, r.EndTime)).To(Equal(start.Add(time.Duration(r.Duration) * time.Millisecond)))
		g.Expect(r.Lifecycle).To(BeElementOf("blocking", "informing"))
		switch r.Result {
		case "failed":
			g.Expect(r.Error).To(MatchRegexp(`^fail \[\w+\.go:\d+\]: \S`))
			if r.Lifecycle == "blocking" {
				code = 1
			}
		case "skipped":
			g.Expect(r.Output).To(MatchRegexp(`\nskip \[\w+\.go:\d+\]: .+$`))
		default:
			g.Expect(r).To(And(HaveField("Result", "passed"), HaveField("Error", "")))
		}
	}
	g.Expect(answered).To(ConsistOf(names))
	if got.Code != 130 {
		g.Expect(got.Code).To(Equal(code))
	}
	return byName
}
