package main

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/report"
	"github.com/commatrix-tests/commatrix-tests/test/conformance"
)

// unfinished is every spec's failure until it has ended, so that the reports of a killed run are red.
const unfinished = "the run ended before this spec did"

// results keeps the reports up to date as specs end.
type results struct {
	dir     string
	summary report.Summary
	console report.Console
}

func newResults(dir string, reporter *progress.Reporter) *results {
	return &results{
		dir: dir, console: report.Console{Progress: reporter},
		summary: report.Summary{Version: cli.Version(), Started: time.Now().Truncate(time.Millisecond)},
	}
}

func (r *results) expect(plan conformance.Plan, more ...conformance.Spec) {
	for _, spec := range plan {
		if spec.Skip != "" {
			r.summary.Record(spec.Result(report.Skipped, spec.Skip))
		} else {
			r.summary.Record(spec.Result(report.Failed, unfinished))
		}
	}
	for _, spec := range more {
		r.summary.Record(spec.Result(report.Failed, unfinished))
	}
}

func (r *results) expects(spec conformance.Spec) bool {
	return slices.ContainsFunc(r.summary.Specs, func(result report.Result) bool { return result.Name == spec.Name() })
}

func (r *results) record(result report.Result) {
	r.summary.Record(result)
	r.console.Show(result)
	_ = r.save() // the last save reports what goes on being wrong
}

func (r *results) save() error { return r.summary.Save(r.dir) }

// stopped gives the cause to the specs that it kept from running.
func (r *results) stopped(cause error) {
	r.summary.Error = cause.Error()
	for i, result := range r.summary.Specs {
		if result.Message == unfinished && !result.Housekeeping {
			r.summary.Specs[i].Message = "not run: " + cause.Error()
		}
	}
}

// couldNotRun leaves red reports with the cause, and returns it.
func (r *results) couldNotRun(cause error) error {
	r.stopped(cause)
	if err := r.save(); err != nil && err.Error() != cause.Error() {
		return errors.Join(cause, err)
	}
	return cause
}

// conclude saves the reports, prints the verdict, and returns the command's outcome.
func (r *results) conclude(out io.Writer, asJSON, strict bool) error {
	if err := errors.Join(r.save(), r.print(out, asJSON)); err != nil {
		return err
	}
	if r.summary.Verdict == report.Failed || r.summary.Verdict == report.Partial && strict {
		return cli.ErrFailed
	}
	return nil
}

func (r *results) print(out io.Writer, asJSON bool) error {
	if !asJSON {
		return r.summary.WriteVerdict(out, r.dir)
	}
	text, err := r.summary.JSON()
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}
