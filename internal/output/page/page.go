// Package page writes a matrix, and what a run found out about it, as one HTML file that needs no other.
package page

import (
	"time"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Page is all that a page shows.
type Page struct {
	// Place is the API server's address or the dump's name, and Version that of the program.
	Place, Version string
	// Read is when the cluster or the dump was read. A run has its own time.
	Read time.Time
	// Served is set if a reload reads the cluster again.
	Served bool
	// Run is nil for a matrix alone, which has no verdict.
	Run *Run
	Facts
}

// Tone is how a result looks. Anything but Good and Caution looks Bad.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Caution Tone = "caution"
	Bad     Tone = "bad"
)

// Run is a run of the suite, already judged.
type Run struct {
	Tone Tone
	// Verdict and Counts also go into the title, where Spyglass takes text for markup: they must be our own words.
	Verdict, Counts string
	// Cluster describes it even if no matrix was derived.
	Cluster string
	Started time.Time
	Took    time.Duration

	// Ran names the suites that had a spec in the run, each with its counts. NotRun names the others.
	Ran, NotRun []string

	Steps []Step
	Specs []Spec
	// Audits and Skipped repeat some of the specs.
	Audits, Skipped []Spec
	// Failures is the findings that fail the run.
	Failures []matrix.Finding
	// Proposed is the rows that would mend some of them, as lines of the default CSV.
	Proposed []string
	Waived   []Waived
	// IdleWaivers describes those that waived nothing.
	IdleWaivers []string
}

// Step is one thing to do next.
type Step struct {
	Title string
	// Specs names those that it is about, where the title does not.
	Specs []string
	// Messages are as the terminal shows them. Command is something to type.
	Messages        []string
	Advice, Command string
}

// Spec is a spec's result.
type Spec struct {
	Name, State, Message string
	Tone                 Tone
	Took                 time.Duration
	Findings             []matrix.Finding
	Warnings, Notes      []string
}

// Waived is a finding that a waiver excused.
type Waived struct {
	Spec, Finding, Reason, Link, Expires string
}
