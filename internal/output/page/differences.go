package page

import (
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// difference is a port that only one of two matrices has.
type difference struct {
	Port, Group, Name, Origin, Remark string
	optional                          bool
}

// differenceOf keeps only words, so that the flow's reasons need not stay in memory.
func differenceOf(flow matrix.Flow, remark string) difference {
	o := owned{flow}
	return difference{o.Port(), o.Group, o.Name(), o.Origin(), remark, o.Optional()}
}

func differences(m matrix.Matrix, remark func(matrix.Flow) string) []difference {
	flows := m.Flows()
	list := slices.Grow([]difference(nil), len(flows))
	for _, flow := range flows {
		list = append(list, differenceOf(flow, remark(flow)))
	}
	return list
}

func firstReason(flow matrix.Flow) string {
	if len(flow.Reasons) == 0 {
		return ""
	}
	return flow.Reasons[0].Detail
}

// comparison is a matrix against its document.
type comparison struct {
	*documented.Document
	// Unused and Spare are the document's required and optional rows that the cluster does not have.
	Undocumented, Unused, Spare []difference
}

// Count leaves out the optional rows, which a cluster is expected to lack.
func (c comparison) Count() int { return len(c.Undocumented) + len(c.Unused) }

// compare returns nil without a document. Of one add-on's rows, it cannot say what the cluster lacks.
func compare(survey *judge.Survey, doc *documented.Document, oneOperator bool) *comparison {
	if survey == nil || doc == nil {
		return nil
	}
	undocumented, absent := survey.Differences(*doc)
	c := &comparison{Document: doc, Undocumented: differences(undocumented, firstReason)}
	for _, d := range differences(absent, firstReason) {
		switch {
		case oneOperator:
		case d.optional:
			c.Spare = append(c.Spare, d)
		default:
			c.Unused = append(c.Unused, d)
		}
	}
	return c
}

// change is a matrix across the upgrade.
type change struct {
	*Upgrade
	Added, Removed []difference
	// Comparison is of the new release with its own document.
	Comparison *comparison
}

func changeOf(f *Facts) *change {
	if f.Upgrade == nil {
		return nil
	}
	c := &change{Upgrade: f.Upgrade}
	if f.Survey == nil || c.Survey == nil {
		return c
	}
	c.Comparison = compare(c.Survey, c.Document, false)
	c.Removed = differences(f.Survey.Matrix.Without(c.Survey.Matrix), firstReason)
	c.Added = differences(c.Survey.Matrix.Without(f.Survey.Matrix), func(flow matrix.Flow) string {
		fate := "the old rules close it"
		switch {
		case f.Rules == nil:
			return firstReason(flow)
		case flow.Translated() && !f.RuleOptions.GuardNAT:
			fate = "the rules do not govern it"
		case f.Rules.Open.Ports(flow.Group, flow.Protocol).Contains(flow.Ports):
			fate = "the old rules open it"
		}
		return sentence(fate, firstReason(flow))
	})
	return c
}
