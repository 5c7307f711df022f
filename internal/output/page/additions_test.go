package page

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

func TestTheRowsToAddAdmitNoMoreThanTheFailuresAsk(t *testing.T) {
	g := NewWithT(t)
	live := flows("tcp/80", "tcp/9100<10.0.0.0/8")
	facts := Facts{
		Survey: surveyOf(live), Rules: &Rules{Open: live}, RuleOptions: ruleset.Options{RestrictSources: true},
		Drops: []NodeDrops{{Node: "w1", Drops: []Drop{{Port: "tcp/9100", Sources: []string{"192.0.2.9"}, Victim: "it"}}}},
	}
	of := func(proposed ...string) *additions {
		return viewOf(Page{Run: &Run{Proposed: proposed}, Facts: facts}).Additions
	}
	g.Expect(of()).To(BeNil())
	g.Expect(of("Ingress,TCP,9100,,,,,worker,false")).To(And(HaveField("Entries", true), HaveField("Loaded", false),
		HaveField("CSV", ContainSubstring(`,worker,false,"10.0.0.0/8,192.0.2.9`))))

	facts.Rules.Open = matrix.Matrix{}
	g.Expect(of("Ingress,TCP,80,,,,,worker,false", "Ingress,TCP,80,,,,,worker,false")).
		To(And(HaveField("Count", 1), HaveField("Entries", false), HaveField("Loaded", true)))

	facts.Rules, facts.Undecided = nil, flows("vrrp")
	g.Expect(of()).To(And(HaveField("Entries", true), HaveField("CSV", ContainSubstring("Ingress,VRRP,"))))
}
