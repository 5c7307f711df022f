// Package finding is what every check returns.
package finding

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/kube/fanout"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

// Verdict is what a check found. It holds if there are no findings.
type Verdict struct {
	Findings []matrix.Finding `json:"findings"`
	// Warnings deserve a look, and never fail a check.
	Warnings []string `json:"warnings"`
	// Notes say what was checked and what could not apply.
	Notes []string `json:"notes"`
}

// Failf adds a finding about a flow.
func (v *Verdict) Failf(kind matrix.FindingKind, about matrix.Flow, format string, args ...any) {
	v.Findings = append(v.Findings, matrix.NewFinding(kind, about, fmt.Sprintf(format, args...)))
}

// Fail adds a finding about something that should have worked, and concerns no one port.
func (v *Verdict) Fail(err error) { v.Failf(matrix.Missing, matrix.Flow{}, "%v", err) }

// FailWithRow adds a finding that a row in the named place would mend, and gives that row.
func (v *Verdict) FailWithRow(kind matrix.FindingKind, row matrix.Flow, problem, place string) {
	text := Row(row)
	v.Failf(kind, row, "%s\n  If it is needed, add this row to %s:\n  %s", problem, place, text)
	v.Findings[len(v.Findings)-1].Rule = text
}

// Unchecked adds a finding for the nodes that could not be checked, which is never a pass.
func (v *Verdict) Unchecked(failed fanout.Errors) {
	if len(failed) > 0 {
		v.Failf(matrix.Unknown, matrix.Flow{}, "could not check %v", failed)
	}
}

// Warnf adds a warning.
func (v *Verdict) Warnf(format string, args ...any) {
	v.Warnings = append(v.Warnings, fmt.Sprintf(format, args...))
}

// Notef adds a note.
func (v *Verdict) Notef(format string, args ...any) {
	v.Notes = append(v.Notes, fmt.Sprintf(format, args...))
}

// Add appends another verdict.
func (v *Verdict) Add(other Verdict) {
	v.Findings = append(v.Findings, other.Findings...)
	v.Warnings = append(v.Warnings, other.Warnings...)
	v.Notes = append(v.Notes, other.Notes...)
}

// Gather joins the verdicts that fanout.Map returns, in the order of the nodes' names.
func Gather(byNode map[string]Verdict, failed fanout.Errors) Verdict {
	var v Verdict
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		v.Add(byNode[node])
	}
	v.Unchecked(failed)
	return v
}

// Describe names a flow and its owner, as in "tcp/2379 (kube-system/etcd)".
func Describe(flow matrix.Flow) string {
	owner := flow.Owner()
	name := owner.Pod
	if name == "" {
		name = owner.Service
	}
	if name = strings.Trim(owner.Namespace+"/"+name, "/"); name == "" {
		return flow.String()
	}
	return fmt.Sprintf("%s (%s)", flow, name)
}

// Row returns a flow as a line of the default CSV, for a user to paste.
func Row(flow matrix.Flow) string {
	var text strings.Builder
	flow.Denied, flow.Interfaces, flow.Reasons = false, matrix.Interfaces{}, slices.Clone(flow.Reasons)
	for i := range flow.Reasons { // any of which would bring further columns
		flow.Reasons[i].Enforced = matrix.Sources{}
	}
	_ = matrixfile.WriteCSV(&text, matrix.New(flow)) // a Builder cannot fail
	_, row, _ := strings.Cut(text.String(), "\n")
	return strings.TrimSuffix(row, "\n")
}
