package report_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
)

func pageOf(t *testing.T, s *report.Summary) string {
	t.Helper()
	dir := t.TempDir()
	must(t, s.Save(dir))
	text, err := os.ReadFile(filepath.Join(dir, report.PageName))
	must(t, err)
	return string(text)
}

func TestThePageIsGreenOnlyIfTheSummaryIs(t *testing.T) {
	type specs = []report.Result
	unfinished := report.Result{Name: "waits", State: report.Failed, Message: report.Unfinished}
	leftBehind, waived := unfinished, passed
	leftBehind.Housekeeping, waived.Waived = true, []waiver.Waived{{Waiver: waiver.Grounds{Reason: "it is known"}}}
	found := report.Result{Name: "[sig-network] commatrix e2e: a pod's port [Disruptive]", Phase: "e2e", Checked: true}
	stopped := report.Summary{Specs: specs{passed, unfinished}}
	stopped.Stopped(errors.New("interrupt signal received"))

	unmet := failed
	unmet.Stop = report.Stop{Need: gate.NeedFirewall, Cause: "no nft"}

	cases := map[string]struct {
		summary             report.Summary
		tone, verdict, says string
	}{
		"passed":         {report.Summary{Specs: specs{passed, teardown}}, "good", "Passed", "Nothing needs mending"},
		"informing":      {report.Summary{Specs: specs{passed, informing}}, "good", "Passed", "only with --exact"},
		"waived":         {report.Summary{Specs: specs{waived}}, "caution", "Passed, with 1 finding waived", "it is known"},
		"skipped":        {report.Summary{Specs: specs{passed, skipped}}, "caution", "Partial", "no upgrade flag"},
		"strict":         {report.Summary{Specs: specs{passed, skipped}, Strict: true}, "bad", "Partial, ", "--strict"},
		"failed":         {report.Summary{Specs: specs{passed, failed}}, "bad", "Failed", "could not be made"},
		"a finding":      {report.Summary{Specs: specs{found}}, "bad", "Failed", "--focus &#39;e2e: a pod.s port&#39;"},
		"unknown state":  {report.Summary{Specs: specs{passed, {Name: "odd"}}}, "bad", "Failed", "Failed spec “odd”"},
		"teardown alone": {report.Summary{Specs: specs{teardown}}, "bad", "Failed", "No spec passed"},
		"no spec":        {report.Summary{Error: "unknown flag"}, "bad", "Failed", "unknown flag"},
		"killed":         {report.Summary{Specs: specs{passed, leftBehind}}, "bad", "Failed", "commatrix-tests cleanup"},
		"a failed need":  {report.Summary{Specs: specs{unmet, unmet}}, "bad", "Failed", "2 specs could not run without"},
		"interrupted":    {stopped, "bad", "Failed", "interrupt signal received"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g, text := NewWithT(t), pageOf(t, &c.summary)
			g.Expect(text).To(MatchRegexp(`<header id="verdict" class="%s">\s*<div><h1>%s`, c.tone, c.verdict))
			g.Expect(text).To(ContainSubstring("<title>" + c.verdict))
			g.Expect(text).To(ContainSubstring(c.says))
			if c.tone == "bad" {
				g.Expect(text).NotTo(ContainSubstring("Nothing needs mending"))
			}
		})
	}
}

func TestAReportThatCannotBeWrittenLeavesNoGreenPage(t *testing.T) {
	for name, c := range map[string]struct{ before, after report.Result }{
		"a green run, then a red one": {passed, failed},
		"a red run, then a green one": {failed, passed},
	} {
		t.Run(name, func(t *testing.T) {
			g, dir := NewWithT(t), t.TempDir()
			must(t, (&report.Summary{Specs: []report.Result{c.before}}).Save(dir))
			inTheWay := filepath.Join(dir, report.SummaryName)
			must(t, errors.Join(os.Remove(inTheWay), os.MkdirAll(filepath.Join(inTheWay, "full"), 0o755)))

			g.Expect((&report.Summary{Specs: []report.Result{c.after}}).Save(dir)).NotTo(Succeed())
			g.Expect(os.ReadFile(filepath.Join(dir, report.PageName))).To(ContainSubstring("<h1>Failed"))
		})
	}
}
