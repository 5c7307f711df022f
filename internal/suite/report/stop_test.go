package report_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
)

func TestAFailedNeedIsSaidOnceAndFailsEachSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stop := report.Stop{Need: gate.Need{Name: "the matrix", Next: "Try again."}, Cause: "no nodes"}
		s := report.Summary{Started: time.Now(), Specs: []report.Result{
			{Name: "first", State: report.Failed, Message: "no nodes", Stop: stop},
			failed,
			{Name: "second", State: report.Failed, Message: "not applied: no nodes", Stop: stop},
		}}
		var live strings.Builder
		console := report.Console{Progress: progress.New(&live)}
		console.Show(s.Specs[0])
		console.Show(s.Specs[2])
		junit, _, verdict := save(t, &s)

		g := NewWithT(t)
		g.Expect(live.String() + verdict).To(Equal("FAIL: some specs cannot run without the matrix; " +
			`the end of the run says why, and commatrix-summary.json does already

FAIL: breaks
    the cause
    in detail

FAIL: 2 specs could not run without the matrix
    no nodes
    Try again.
    Stopped, and failed in the JUnit:
        first
        second

Artifacts: artifacts
Verdict: failed (0 passed, 3 failed, 0 skipped) in 0s
`))
		g.Expect(string(junit)).To(And(ContainSubstring(`<failure message="no nodes">`),
			ContainSubstring(`<failure message="not applied: no nodes">`)))
	})
}

func TestTheSpecsThatAnInterruptLeftAreListedUnderIt(t *testing.T) {
	s := report.Summary{Started: time.Now(), Specs: []report.Result{
		{Name: "a", State: report.Failed, Message: report.Unfinished},
		{Name: "b", State: report.Failed, Message: report.Unfinished},
	}}
	s.Stopped(errors.New("interrupted"))
	_, _, verdict := save(t, &s)
	g := NewWithT(t)
	g.Expect(strings.Count(verdict, "interrupted")).To(Equal(1))
	g.Expect(verdict).To(And(ContainSubstring("2 specs could not run"), ContainSubstring("        a\n        b\n")))
}
