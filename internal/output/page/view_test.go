package page

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func portsIn(list []difference) (ports []string) {
	for _, d := range list {
		ports = append(ports, d.Port+" "+d.Remark)
	}
	return ports
}

func TestDifferencesFromTheDocumentGoBothWays(t *testing.T) {
	g := NewWithT(t)
	optional := flows("tcp/83").Flows()
	optional[0].Reasons = []matrix.Reason{{Optional: true}}
	facts := Facts{
		Survey:   surveyOf(flows("tcp/80", "tcp/81", "tcp/31000!")),
		Document: &documented.Document{Matrix: flows("tcp/80", "tcp/82").Union(matrix.New(optional...))},
	}
	c := viewOf(Page{Facts: facts}).Comparison
	g.Expect(portsIn(c.Undocumented)).To(ConsistOf("tcp/81 "))
	g.Expect(portsIn(c.Unused)).To(ConsistOf("tcp/82 "))
	g.Expect(portsIn(c.Spare)).To(ConsistOf("tcp/83 "))

	facts.Operator = "one"
	g.Expect(viewOf(Page{Facts: facts}).Comparison.Unused).To(BeEmpty(), "the other rows were only left out")
}

func TestTheUpgradeSaysWhatTheOldRulesDoToEachNewPort(t *testing.T) {
	g := NewWithT(t)
	c := changeOf(&Facts{
		Survey:  surveyOf(flows("tcp/80", "tcp/81")),
		Rules:   &Rules{Open: flows("tcp/80", "tcp/81", "tcp/82")},
		Upgrade: &Upgrade{Survey: surveyOf(flows("tcp/80", "tcp/82", "tcp/83", "tcp/8080!"))},
	})
	g.Expect(portsIn(c.Added)).To(Equal([]string{
		"tcp/82 the old rules open it", "tcp/83 the old rules close it", "tcp/8080 the rules do not govern it",
	}))
	g.Expect(portsIn(c.Removed)).To(ConsistOf("tcp/81 "))
}

func TestTheDiagramJoinsEachSourceToItsPorts(t *testing.T) {
	g := NewWithT(t)
	m := flows("tcp/22", "tcp/80<any", "udp/53<any", "tcp/90<10.0.0.0/8,192.0.2.0/24,master", "tcp/91<198.51.100.0/24")
	d := viewOf(Page{Facts: Facts{Survey: surveyOf(m)}}).Stated
	wires := map[string]string{}
	for _, w := range d.Wires {
		wires[w.Peer] = w.Ports
		g.Expect(d.Peers).To(ContainElement(box{w.Peer, w.From - peerHeight/2, peerHeight}))
	}
	g.Expect(wires).To(Equal(map[string]string{
		"any": "tcp 80; udp 53", unstated: "tcp 22", "2 networks (1)": "tcp 90", "master": "tcp 90",
		"198.51.100.0/24": "tcp 91",
	}))
	g.Expect(d.Bundles).To(ConsistOf("(1) 10.0.0.0/8, 192.0.2.0/24"))
}

func TestThePictureLosesNoRowOfManyGroups(t *testing.T) {
	var list []matrix.Flow
	for i := range 700 {
		list = append(list, matrix.Flow{
			Group: fmt.Sprint("group-", i%23), Protocol: matrix.TCP, Ports: matrix.Port(uint16(1 + i%97)),
		})
	}
	v := viewOf(Page{Facts: Facts{Survey: surveyOf(matrix.New(list...))}})
	var want, got []string
	for _, flow := range list {
		want = append(want, flow.Group+" "+flow.String())
	}
	for _, p := range append(v.Picture.Open, v.Picture.Folded...) {
		for _, l := range p.Lines {
			for i, cell := range l.Cells {
				if cell != nil {
					got = append(got, p.Groups[i].Name+" "+l.Port())
				}
			}
		}
	}
	g := NewWithT(t)
	g.Expect(distinct(got)).To(Equal(distinct(want)))
	g.Expect(v.Stated.Omitted).To(Equal(23 - maxBoxes))
}
