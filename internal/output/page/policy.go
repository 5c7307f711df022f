package page

import (
	"fmt"

	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// policyView is what an administrator has decided.
type policyView struct {
	// Origin says which policy counts, in a few words.
	Origin string
	// Decisions is its own, and Entries the files that add to it.
	Decisions, Entries []string
	// Unapplied is how it differs from the revision that was applied last.
	Unapplied, RolledBack []string
	History               []v1alpha1.Revision
	Waiting               []difference
}

func policyOf(s *judge.Survey) *policyView {
	p, applied := s.Policy, s.Policy.Stored.Applied()
	v := &policyView{
		Decisions: policy.Lines(p.Spec), RolledBack: policy.Lines(v1alpha1.Spec{Rows: p.RolledBack}),
		Waiting: differences(s.Waiting, func(flow matrix.Flow) string {
			if s.Unenforceable.Ports(flow.Group, flow.Protocol).Contains(flow.Ports) {
				return "It is open all the same, since the rules cannot close it."
			}
			return "It is closed until a row allows it."
		}),
	}
	for _, entries := range p.Asked.Entries {
		v.Entries = append(v.Entries, entries.Name+", with "+progress.Count(len(entries.Rows.Rows()), "row"))
	}
	switch {
	case p.Asked.Spec != nil:
		v.Origin = "the file " + p.Asked.Origin
	case p.Asked.Fresh:
		v.Origin = "none, as --policy asks"
	case p.Stored == nil:
		v.Origin = "none"
	case applied == nil:
		v.Origin = "the stored one, which was never applied"
	case applied.Removed:
		v.Origin = fmt.Sprintf("the stored one; the rules of revision %d were removed", applied.Number)
	default:
		v.Origin = fmt.Sprintf("the stored one; revision %d was applied last", applied.Number)
	}
	if applied != nil {
		// Whole fills in the defaults, as was done when that revision was stored.
		v.History, v.Unapplied = p.Stored.Status.History, policy.Changes(applied.Spec, p.Whole(s.Tenants))
	}
	return v
}

// Mode returns the mode of a revision, which groups may override.
func (*policyView) Mode(r v1alpha1.Revision) string {
	mode := string(r.Spec.Mode)
	for _, group := range r.Spec.Groups {
		if group.Mode != "" {
			mode += fmt.Sprintf("; %s on %s", group.Mode, group.Name)
		}
	}
	return mode
}
