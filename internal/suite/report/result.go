package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Unfinished is every spec's failure until it has ended, so that the reports of a killed run are red.
const Unfinished = "the run ended before this spec did"

// maxShown bounds a failure's message. The JSON summary has every finding.
const maxShown = 50

// Result is one spec's.
type Result struct {
	Name  string `json:"name"`
	Phase string `json:"phase"`
	State State  `json:"state"`
	// Informing is set for a spec whose failure does not fail the run.
	Informing bool    `json:"informing"`
	Seconds   float64 `json:"seconds"`
	// Message says why the spec failed or was skipped.
	Message string `json:"message"`
	finding.Verdict
	// Waived is the findings that waivers took out of the verdict.
	Waived []waiver.Waived `json:"waived"`

	// Stop is set for a spec that failed because something that it needs did.
	Stop Stop `json:"-"`
	// Housekeeping marks the teardown, whose success says nothing of the cluster.
	Housekeeping bool `json:"-"`
	// Checked is set if the check ran to its end, so that its findings alone decide the state.
	Checked bool `json:"-"`
	// Started is zero for a spec that did not start. Location is the "file.go:12" at which it failed or was skipped.
	Started  time.Time `json:"-"`
	Location string    `json:"-"`
}

// blocks reports whether the result fails the run. A state that is not known does.
func (r Result) blocks() bool { return r.State != Passed && r.State != Skipped && !r.Informing }

// Waive sets aside the findings that the ledger excuses. The spec passes if it had no other reason to fail.
func (r *Result) Waive(ledger *waiver.Ledger) {
	if !r.Checked {
		return
	}
	if r.Findings, r.Waived = ledger.Apply(r.Name, r.Findings); len(r.Waived) == 0 {
		return
	}
	if r.Message = Describe(r.Findings); len(r.Findings) == 0 {
		r.State = Passed
	}
}

// Remarks returns what there is to say of a spec beside its message, in whole lines.
func (r Result) Remarks() string {
	var text strings.Builder
	if r.Informing && r.State == Failed {
		text.WriteString("This spec only informs: its failure does not fail the run.\n")
	}
	for _, waived := range r.Waived {
		text.WriteString("WAIVED: " + waived.String() + "\n")
	}
	for _, warning := range r.Warnings {
		text.WriteString("warning: " + warning + "\n")
	}
	for _, note := range r.Notes {
		text.WriteString(note + "\n")
	}
	return text.String()
}

// Describe returns the message of a spec that has these findings.
func Describe(findings []matrix.Finding) string {
	var lines []string
	causes := finding.ByCause(findings)
	for _, cause := range causes[:min(len(causes), maxShown)] {
		lines = append(lines, cause.String())
	}
	if len(causes) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more, in %s", len(causes)-maxShown, SummaryName))
	}
	return strings.Join(lines, "\n")
}
