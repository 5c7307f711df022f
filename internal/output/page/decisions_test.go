package page

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func denying(names ...string) matrix.Matrix {
	list := flows(names...).Flows()
	for i := range list {
		list[i].Denied = true
	}
	return matrix.New(list...)
}

func TestADeniedListenerIsADecisionAndLacksNoRow(t *testing.T) {
	g := NewWithT(t)
	survey := surveyOf(flows("tcp/22").Union(denying("tcp/111", "tcp/514<192.0.2.0/24", "tcp/31000")))
	survey.Overruled = flows("tcp/31000!")
	survey.Readings = map[string]inventory.Reading{"w1": listens("0.0.0.0:111", "0.0.0.0:514")}
	facts := Facts{Survey: survey}
	v := viewOf(Page{Facts: facts})
	type shown struct {
		port, group, to string
		evidence        []evidence
	}
	var got []shown
	for _, d := range v.Decisions {
		got = append(got, shown{d.Port(), d.Group, d.To, d.Evidence})
	}
	g.Expect(got).To(Equal([]shown{
		{"tcp/111", "worker", "all whom no custom entry admits", []evidence{{"listening", "tcp/111"}}},
		{"tcp/514", "worker", "192.0.2.0/24", []evidence{{"listening", "tcp/514"}}},
		{"tcp/31000", "worker", "all whom no custom entry admits", []evidence{
			{"overrules", "tcp/31000"}, {"still open without --guard-nat", "tcp/31000"},
		}},
	}))
	g.Expect(v.Rows).To(HaveExactElements(
		HaveField("Unlisted", false), And(HaveField("Unlisted", true), HaveField("Port()", "tcp/514"))),
		"a deny of some sources decides nothing for the others")

	facts.RuleOptions.GuardNAT = true
	g.Expect(viewOf(Page{Facts: facts}).Decisions[2].Evidence).To(HaveLen(1))
}

func TestARowThatADenyCutsIntoIsPartlyAllowed(t *testing.T) {
	const allowed = 2
	m := flows("tcp/80-89", "tcp/90", "ip/253").Union(denying("tcp/85", "ip/253<192.0.2.0/24"))
	answers := map[string]answer{}
	for _, r := range viewOf(Page{Facts: Facts{Survey: surveyOf(m), Rules: &Rules{Open: m}}}).Rows {
		answers[r.Port()] = r.marks[allowed].answer
	}
	NewWithT(t).Expect(answers).To(Equal(map[string]answer{"tcp/80-89": partly, "tcp/90": yes, "ip/253": partly}))
}
