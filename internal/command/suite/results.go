package suite

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/test/conformance"
)

// results keeps the reports up to date as specs end.
type results struct {
	dir     string
	summary report.Summary
	console report.Console
	waivers waiver.Ledger
	// facts is nil until the run has begun.
	facts func() (page.Facts, bool)
	// publish writes the reports.
	publish func(*report.Summary) error
}

func newResults(dir string, strict bool, reporter *progress.Reporter) *results {
	return &results{
		dir: dir, console: report.Console{Progress: reporter},
		summary: report.Summary{Version: cli.Version(), Started: time.Now().Truncate(time.Millisecond), Strict: strict},
		publish: func(s *report.Summary) error { return s.Save(dir) },
	}
}

func (r *results) waiveWith(waivers []waiver.Waiver, profile cluster.Profile, plan conformance.Plan) {
	var names []string
	for _, spec := range plan {
		names = append(names, spec.Name())
	}
	r.waivers = waiver.Open(waivers, r.summary.Started, profile, names)
}

// expect sets the specs of the run, in place of those that were expected before the cluster was known.
func (r *results) expect(plan conformance.Plan, more ...conformance.Spec) {
	r.summary.Specs = nil
	for _, spec := range plan {
		if spec.Skip != "" {
			r.summary.Record(spec.Result(report.Skipped, spec.Skip))
		} else {
			r.summary.Record(spec.Result(report.Failed, report.Unfinished))
		}
	}
	for _, spec := range more {
		r.summary.Record(spec.Result(report.Failed, report.Unfinished))
	}
}

func (r *results) expects(spec conformance.Spec) bool {
	return slices.ContainsFunc(r.summary.Specs, func(result report.Result) bool { return result.Name == spec.Name() })
}

func (r *results) record(result report.Result) {
	result.Waive(&r.waivers)
	r.summary.Record(result)
	r.console.Show(result)
	_ = r.save() // the last save reports what goes on being wrong
}

func (r *results) save() error {
	r.summary.Waivers = r.waivers.Outcomes()
	if r.facts != nil {
		if facts, known := r.facts(); known {
			r.summary.Facts = facts
		}
	}
	return r.publish(&r.summary)
}

// couldNotRun leaves red reports with the cause, and returns it.
func (r *results) couldNotRun(cause error) error {
	r.summary.Stopped(cause)
	if err := r.save(); err != nil && err.Error() != cause.Error() {
		return errors.Join(cause, err)
	}
	return cause
}

// conclude saves the reports, prints the verdict, and returns the command's outcome.
func (r *results) conclude(out io.Writer, asJSON bool) error {
	if err := errors.Join(r.save(), r.print(out, asJSON)); err != nil {
		return err
	}
	if r.summary.Red() {
		return cli.ErrFailed
	}
	return nil
}

func (r *results) print(out io.Writer, asJSON bool) error {
	if !asJSON {
		return r.summary.WriteVerdict(out, r.dir)
	}
	r.showStops()
	text, err := r.summary.JSON()
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// showStops is for a run whose standard output is for a program, and so has no verdict in words.
func (r *results) showStops() {
	if stops := r.summary.Stops(); stops != "" {
		r.console.Progress.Printf("%s", strings.TrimSpace(stops))
	}
}
