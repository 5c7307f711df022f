//go:build linux

package integration

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// CI keeps a spec's history under its name.
func auditOf(target string) string {
	return "perimeter: the " + target + " rules admit all that is needed, and the world to nothing else"
}

func perimeter(t *testing.T, env []string, args ...string) run {
	t.Helper()
	_, wait := start(t, env, append([]string{"--suite", "perimeter"}, args...)...)
	return wait()
}

func runPlugin(t *testing.T, env []string, args ...string) program.Result {
	t.Helper()
	return program.Run(t, program.Command(env, program.Build(t, "oc-commatrix"), args...))
}

// installerRules returns the flags for the real must-gather, and for synthetic rules of its installer with one change.
func installerRules(t *testing.T, from, to string) []string {
	t.Helper()
	text := strings.Replace(read(t, "../../internal/target/gcp/testdata/installer.synthetic.yaml"), from, to, 1)
	for _, role := range []string{"worker", "master", "control-plane"} {
		text = strings.ReplaceAll(text, "c-"+role, "ci-op-2fcpj5j6-f6035-2lklf-"+role)
	}
	return []string{"--from", prereq.Shared(t, "data", "clusters", "gcp-4.18-ha"), "--audit", "gcp=" + file(t, "f", text)}
}

func TestThePerimeterFailsOnMissingUnknownAndTheWorld(t *testing.T) {
	g, gcp := NewWithT(t), auditOf("gcp")
	r := perimeter(t, noKubeconfig, append(installerRules(t, "", ""), "--strict")...)
	r.expectGreen(t, 1)
	g.Expect(r.spec(t, gcp).Warnings).To(ContainElement(MatchRegexp(`^excess: .*\n +on master, worker: .*udp/4789`)))

	for want, change := range map[string][2]string{
		"on master, worker: udp/6081":      {`"6081", `, ""},
		"is open to the world (0.0.0.0/0)": {"10.0.0.0/16", "0.0.0.0/0"},
		"may be open or closed":            {"sourceTags: [c-control-plane]", "sourceServiceAccounts: [a@b]"},
	} {
		perimeter(t, noKubeconfig, installerRules(t, change[0], change[1])...).expectRed(t, reasons{gcp: {want}})
	}

	waivers := waiverFile(t, waiverOf(gcp, "ports: tcp/22, kind: excess", farOff))
	r = perimeter(t, noKubeconfig, append(installerRules(t, "10.0.0.0/16", "0.0.0.0/0"), "--waivers", waivers)...)
	g.Expect(r.summary.Counts).To(Equal(report.Counts{Passed: 1, Waived: 2}))
}

func TestThePerimeterJoinsOtherSuitesAndTakesSeveralFiles(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	args := installerRules(t, "", "")
	runPlugin(t, noKubeconfig, "generate", "--format=aws", "--destDir", dir, args[0], args[1]).Must(t)
	args = append(args, "--suite=validation", "--audit=aws="+filepath.Join(dir, "aws-master.json"))
	perimeter(t, noKubeconfig, args...).expectRed(t, reasons{auditOf("aws"): {"the rules of worker are not known"}})

	args = append(args, "--audit=aws="+filepath.Join(dir, "aws-worker.json"))
	r := perimeter(t, noKubeconfig, args...)
	g.Expect(r.in(report.Passed)).To(HaveExactElements(generated, documented, inUse, auditOf("aws"), auditOf("gcp")))
	perimeter(t, noKubeconfig, append(args, "--network=n")...).expectCouldNotRun(t, "audit them in separate runs")
}

func TestValidationAndThePerimeterShareADump(t *testing.T) {
	both := func(from, to string) run {
		_, wait := start(t, noKubeconfig, append(installerRules(t, from, to), "--suite", "validation,perimeter")...)
		return wait()
	}
	r := both("", "")
	NewWithT(t).Expect(r.Code).To(BeZero())
	NewWithT(t).Expect(r.in(report.Passed)).To(HaveExactElements(generated, documented, inUse, auditOf("gcp")))
	both(`"6081", `, "").expectRed(t, reasons{auditOf("gcp"): {"on master, worker: udp/6081"}})
}

func TestThePerimeterForAReleaseRequiresWhatThatAdds(t *testing.T) {
	doc := file(t, "doc.csv", "Protocol,Port,NodeGroup,Since\nTCP,7002,worker,4.19\n")
	args := append(installerRules(t, "", ""), "--documented", doc)
	perimeter(t, noKubeconfig, args...).expectGreen(t, 1)
	perimeter(t, noKubeconfig, append(args, "--for-release=4.19")...).
		expectRed(t, reasons{auditOf("gcp"): {"tcp/7002 on worker is closed"}})
}

func TestThePerimeterWithoutFilesIsSkipped(t *testing.T) {
	g := NewWithT(t)
	r := perimeter(t, noKubeconfig, "--from", smallDump, "--suite=validation", "--focus=perimeter|is generated")
	g.Expect(r.Code).To(BeZero())
	g.Expect(r.summary.Verdict).To(Equal(report.Partial))
	g.Expect(r.in(report.Skipped)).To(And(HaveLen(len(cli.Audits())), ContainElement(auditOf("gcp"))))
	g.Expect(perimeter(t, noKubeconfig, "--from", smallDump).Code).To(Equal(1), "a run in which nothing passed")

	for _, list := range [][]string{{"list"}, {"list", "--suite=conformance"}} {
		g.Expect(program.Run(t, tests(t, noKubeconfig, list...)).Must(t).Stdout).NotTo(ContainSubstring("perimeter"))
	}
}

func TestBadUsageOfThePerimeter(t *testing.T) {
	rules := "--audit=gcp=" + file(t, "rules.json", "[]")
	for want, args := range map[string][]string{
		"--audit gcp would not run":         {"--suite=conformance", rules},
		"and that target's spec":            {"--suite=perimeter", rules, "--skip=gcp"},
		"give TARGET=FILE":                  {"--suite=perimeter", "--audit=rules.json"},
		`"azure" is not one of`:             {"--suite=perimeter", "--audit=azure=rules.json"},
		"is audited by network-policy":      {"--suite=perimeter", "--audit=admin-network-policy=rules.json"},
		`"network-policy=": give TARGET`:    {"--suite=perimeter", "--audit=network-policy="},
		"--namespace would not be used":     {"--suite=perimeter", rules, "--namespace=a"},
		"--network means something else":    {"--suite=perimeter", rules, "--audit=aws=a.json", "--network=n"},
		"absent.json":                       {"--suite=perimeter", "--audit=gcp=absent.json"},
		"--cluster-id would not be used":    {"--suite=perimeter", rules, "--cluster-id=c"},
		"--infra-id would not be used":      {"--suite=validation", "--infra-id=c"},
		"serve only --suite validation and": {"--suite=perimeter,firewall", rules, "--from", smallDump},
	} {
		_, wait := start(t, noKubeconfig, args...)
		wait().expectCouldNotRun(t, want)
	}
}

func TestAnAuditedFileIsNeverOverwritten(t *testing.T) {
	for _, name := range []string{report.SummaryName, "communication-matrix.csv"} {
		path := file(t, name, "[]")
		args := []string{"run", "--audit=gcp=" + path, "--from", smallDump, "--artifact-dir", filepath.Dir(path)}
		program.Run(t, tests(t, noKubeconfig, append(args, "--suite=perimeter")...)).Expect(t, 2, "would be overwritten")
		program.Run(t, tests(t, noKubeconfig, append(args, "--suite=fence")...)).Expect(t, 2, "fence")
		NewWithT(t).Expect(read(t, path)).To(Equal("[]"))
	}
}

func TestTheHelpOfRunHasATargetsFlagsOnlyIfItIsNamed(t *testing.T) {
	help := func(args ...string) string {
		return program.Run(t, tests(t, noKubeconfig, append(args, "--help")...)).Must(t).Stdout
	}
	g := NewWithT(t)
	g.Expect(help("run")).To(And(ContainSubstring("--audit"), Not(ContainSubstring("--rule-quota"))))
	g.Expect(help("run", "--audit=aws", "--audit=sni=ca.crt")).
		To(And(ContainSubstring("--rule-quota"), ContainSubstring("--endpoint"), Not(ContainSubstring("--ssh-from"))))
}
