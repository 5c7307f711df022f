package verdict

import (
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Undocumented finds the ports of the live matrix that the document lacks.
func (s *Survey) Undocumented(doc documented.Document) Verdict {
	var v Verdict
	for _, group := range s.populated() {
		for _, flow := range s.Matrix.For(group.Name).Without(s.documentedFor(group, doc)).Flows() {
			s.judgeUndocumented(&v, flow, group, doc)
		}
	}
	v.Notef("held against %s", doc.Name)
	return v
}

func (s *Survey) documentedFor(group derive.Group, doc documented.Document) matrix.Matrix {
	return doc.Matrix.Union(s.nodePorts()).For(group.Name, group.Roles...)
}

func (s *Survey) judgeUndocumented(v *Verdict, flow matrix.Flow, group derive.Group, doc documented.Document) {
	problem := fmt.Sprintf("%s on group %s is not documented: %s", Describe(flow), group.Name, flow.Reasons[0].Detail)
	node, socket, listens := s.listener(flow, group.Nodes)
	switch {
	case listens:
		problem += fmt.Sprintf("; node %s has %s", node, socket)
	case s.onlyDeclared(flow):
		v.Warnf("%s; nothing listens on it", problem)
		return
	default:
		problem += "; it is open on " + fanout.Name(group.Nodes)
	}
	v.FailWithRow(matrix.Missing, flow, problem, doc.Name)
}

// onlyDeclared reports whether a flow rests on declarations alone, and ss found it on no node. A translated port has
// no socket to find, and a node that was not read may have one.
func (s *Survey) onlyDeclared(flow matrix.Flow) bool {
	better := func(r matrix.Reason) bool {
		return r.Path != matrix.PathHost || r.Evidence != matrix.FromPod && r.Evidence != matrix.FromEndpointSlice
	}
	_, _, listens := s.listener(flow, s.readNodes())
	return !listens && len(s.Readings) > 0 && len(s.Unread) == 0 && !slices.ContainsFunc(flow.Reasons, better)
}

// Unused finds the required ports of the document that neither the live matrix nor a socket shows.
func (s *Survey) Unused(doc documented.Document) Verdict {
	var v Verdict
	for _, group := range s.populated() {
		for _, flow := range doc.Matrix.For(group.Name, group.Roles...).Without(s.nodePorts()).Flows() {
			_, _, listens := s.listener(flow, group.Nodes)
			if !flow.Optional() && !listens && !s.Matrix.Ports(group.Name, flow.Protocol).Overlaps(flow.Ports) {
				v.Failf(matrix.Excess, flow, "%s is documented as required on group %s, and is not in use there: "+
					"remove %s, or mark it optional", Describe(flow), group.Name, flow.Reasons[0].Detail)
			}
		}
	}
	return v
}

// ClosedBy holds a new release's matrix against the old release's rules. A port that they close fails if it is
// undocumented or if dropped says that connections to it were lost; otherwise it is one to open before upgrading.
func (s *Survey) ClosedBy(
	rules matrix.Matrix, doc documented.Document, dropped func(node string, flow matrix.Flow) bool,
) Verdict {
	var v Verdict
	for _, group := range s.populated() {
		for _, flow := range s.Matrix.For(group.Name).Without(rules).Flows() {
			if flow.Translated() {
				continue // the rules do not govern it
			}
			problem := fmt.Sprintf("the new release has %s on group %s, which the old rules close",
				Describe(flow), group.Name)
			losing := slices.DeleteFunc(slices.Clone(group.Nodes), func(node string) bool { return !dropped(node, flow) })
			switch {
			case len(losing) > 0:
				v.FailWithRow(matrix.Missing, flow, problem+", and connections to it were dropped on "+fanout.Name(losing),
					"the rules before upgrading (--for-release or --custom-entries-file)")
			case !s.documentedFor(group, doc).Ports(group.Name, flow.Protocol).Contains(flow.Ports) &&
				!s.onlyDeclared(flow):
				v.FailWithRow(matrix.Missing, flow, problem+", and it is not documented", doc.Name)
			default:
				v.Warnf("%s: open it before upgrading", problem)
			}
		}
	}
	return v
}
