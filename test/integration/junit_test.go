//go:build linux

package integration

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

type junitCase struct {
	Name      string `xml:"name,attr"`
	Lifecycle string `xml:"lifecycle,attr"`
	Failure   string `xml:"failure"`
	Output    string `xml:"system-out"`
}

type junitCases []junitCase

func junitIn(t *testing.T, dir string) junitCases {
	t.Helper()
	var junit struct {
		Cases junitCases `xml:"testsuite>testcase"`
	}
	NewWithT(t).Expect(xml.Unmarshal([]byte(read(t, dir, report.JUnitName)), &junit)).To(Succeed())
	return junit.Cases
}

// of returns the one case of a name.
func (cases junitCases) of(t *testing.T, name string) junitCase {
	t.Helper()
	var found junitCases
	NewWithT(t).Expect(cases).To(ContainElement(HaveField("Name", WithTransform(short, Equal(name))), &found))
	NewWithT(t).Expect(found).To(HaveLen(1))
	return found[0]
}

// silentCluster is a stand-in for an API server that never answers. It returns its KUBECONFIG, and a channel that is
// closed at the first request.
func silentCluster(t *testing.T) (env []string, asked <-chan struct{}) {
	t.Helper()
	first := make(chan struct{})
	arrived := sync.OnceFunc(func() { close(first) })
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	kubeconfig := file(t, "kubeconfig", `{current-context: c, contexts: [{name: c, context: {cluster: c}}],
		clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]}`)
	return []string{"KUBECONFIG=" + kubeconfig}, first
}

func TestJUnitHasTheSameCasesWhateverWasFound(t *testing.T) {
	g := NewWithT(t)
	names := func(r run) (names []string) {
		for _, c := range junitIn(t, r.dir) {
			names = append(names, c.Name)
		}
		return names
	}
	listed := program.Run(t, tests(t, noKubeconfig, "list", "--suite", "validation", "-o", "names")).Must(t).Stdout
	want := slices.DeleteFunc(strings.Split(listed+report.RunCase, "\n"), func(name string) bool {
		return strings.HasSuffix(name, "the baseline") // which is part of a run only with --baseline
	})
	for _, args := range [][]string{strangers(t), strangers(t, "7001", "7002"), {"--from", smallDump}, nil} {
		g.Expect(names(offline(t, nil, args...))).To(Equal(want), "%q", args)
	}
}

func TestJUnitsCaseForTheRunFailsOnlyForWhatNoSpecShows(t *testing.T) {
	failure := func(args ...string) string {
		return junitIn(t, offline(t, nil, args...).dir).of(t, short(report.RunCase)).Failure
	}
	g := NewWithT(t)
	g.Expect(failure(strangers(t)...)).To(BeEmpty())
	g.Expect(failure(strangers(t, "7001")...)).To(BeEmpty())
	g.Expect(failure("--from", smallDump, "--skip", "is documented", "--strict")).To(ContainSubstring("--strict"))
	g.Expect(failure()).To(ContainSubstring("names no cluster"))
}

func TestJUnitTellsAnInformingFailureFromOneThatCouldNotCheck(t *testing.T) {
	g := NewWithT(t)
	r := offline(t, nil, "--from", smallDump)
	g.Expect(r.Code).To(BeZero())
	g.Expect(junitIn(t, r.dir).of(t, inUse)).To(And(HaveField("Lifecycle", "informing"),
		HaveField("Failure", ContainSubstring("is not in use")), HaveField("Output", ContainSubstring("only informs"))))

	r = offline(t, nil, "--from", smallDump, "--from", onOpenStack(t))
	g.Expect(junitIn(t, r.dir).of(t, inUse)).To(And(HaveField("Lifecycle", ""), HaveField("Failure", Not(BeEmpty()))))
}

func TestBadUsageLeavesRedJUnitWhereADirectoryWasNamed(t *testing.T) {
	g := NewWithT(t)
	for bad, cause := range map[string]string{
		"--timeout=soon": `invalid argument "soon"`, "--sweet": "unknown flag", "--focus=[": "error parsing regexp",
		"--output=xml": "neither text nor json", "stray": "stray", "--upgrade-command=true": "would not run",
	} {
		dir := t.TempDir()
		in := func(env string, args ...string) {
			args = append([]string{"run", bad, "--suite=validation"}, args...)
			cmd := tests(t, append([]string{"ARTIFACT_DIR=" + env}, noKubeconfig...), args...)
			cmd.Dir = dir
			program.Run(t, cmd).Expect(t, 2, cause)
		}
		in("")
		in("dry", "--dry-run")
		g.Expect(os.ReadDir(dir)).To(BeEmpty())
		in("variable")
		in("", "--artifact-dir", "flag")
		for _, named := range []string{"variable", "flag"} {
			g.Expect(junitIn(t, filepath.Join(dir, named)).of(t, generated).Failure).To(ContainSubstring(cause))
		}
	}
}

func TestARunAbortedBeforeTheClusterAnswersLeavesRedJUnit(t *testing.T) {
	for cause, signals := range map[string][]os.Signal{
		"not run:": {syscall.SIGINT, syscall.SIGTERM}, report.Unfinished: {syscall.SIGKILL},
	} {
		g := NewWithT(t)
		env, asked := silentCluster(t)
		cmd, wait := start(t, env, "--suite", "validation")
		g.Eventually(asked).Should(BeClosed())
		for _, signal := range signals {
			_ = cmd.Process.Signal(signal) // the first may have been enough
		}
		r := wait()
		g.Expect(r.Code).NotTo(BeZero())
		g.Expect(junitIn(t, r.dir).of(t, generated).Failure).To(HavePrefix(cause))
		g.Expect(junitIn(t, r.dir)).To(HaveEach(HaveField("Failure", Not(BeEmpty()))))
	}
}
