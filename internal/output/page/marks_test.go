package page

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// flows returns rows of the group "worker". One that ends in "!" is translated, and "<" gives its sources.
func flows(names ...string) matrix.Matrix {
	var list []matrix.Flow
	for _, name := range names {
		name, from, _ := strings.Cut(name, "<")
		name, translated := strings.CutSuffix(name, "!")
		flow, err := matrix.ParseFlow(name)
		sources, sourcesErr := matrix.ParseSources(from)
		if err != nil || sourcesErr != nil {
			panic(name)
		}
		flow.Group, flow.Reasons = "worker", []matrix.Reason{{Path: matrix.PathHost, Sources: sources}}
		if translated {
			flow.Reasons[0].Path = matrix.PathNAT
		}
		list = append(list, flow)
	}
	return matrix.New(list...)
}

// listens returns the TCP and UDP sockets of a node, of which those given are TCP.
func listens(addresses ...string) inventory.Reading {
	reading := inventory.Reading{Raw: map[matrix.Protocol]string{matrix.TCP: "", matrix.UDP: ""}}
	for _, text := range addresses {
		at := netip.MustParseAddrPort(text)
		reading.Sockets = append(reading.Sockets, inventory.Socket{Protocol: matrix.TCP, Address: at.Addr(), Port: at.Port()})
	}
	return reading
}

func surveyOf(m matrix.Matrix) *judge.Survey {
	return &judge.Survey{
		Result: &derive.Result{Matrix: m, Groups: []derive.Group{
			{Name: "master", Nodes: []string{"m1"}, Roles: []string{"master"}},
			{Name: "worker", Nodes: []string{"w1", "w2"}, Roles: []string{"worker"}},
		}},
		Profile: cluster.Profile{NodePorts: matrix.PortRange{Min: 30000, Max: 32767}},
	}
}

func TestEachQuestionTellsNoFromNotChecked(t *testing.T) {
	const documentedAs, listening, allowed, probed, used = 0, 1, 2, 3, 4
	type given = func(*Facts)
	nothing := func(*Facts) {}
	document := func(rows ...string) given {
		return func(f *Facts) { f.Document = &documented.Document{Matrix: flows(rows...)} }
	}
	read := func(readings ...inventory.Reading) given {
		return func(f *Facts) {
			f.Survey.Readings = map[string]inventory.Reading{"m1": listens("0.0.0.0:80")}
			for i, reading := range readings {
				f.Survey.Readings[f.Survey.Groups[1].Nodes[i]] = reading
			}
		}
	}
	rules := func(guard bool, open, forTests matrix.Matrix) given {
		return func(f *Facts) { f.Rules, f.RuleOptions.GuardNAT = &Rules{open, forTests}, guard }
	}
	probes := func(list ...Probe) given { return func(f *Facts) { f.Probes = list } }
	usage := func(seen, whole bool) given {
		return func(f *Facts) {
			f.Usage = &Usage{Whole: func(string) bool { return whole }}
			if seen {
				f.Usage.Talks = []Talk{{"master", flows("tcp/80").Flows()[0]}}
			}
		}
	}
	web, none := listens("0.0.0.0:80"), flows()
	cases := map[string]struct {
		row      string
		given    given
		question int
		want     answer
	}{
		"no document":            {"tcp/80", nothing, documentedAs, unchecked},
		"in the document":        {"tcp/80", document("tcp/70-90"), documentedAs, yes},
		"as another protocol":    {"tcp/80", document("udp/80"), documentedAs, no},
		"half of a range":        {"tcp/80-90", document("tcp/80-85"), documentedAs, partly},
		"a node port":            {"tcp/31000!", document(), documentedAs, yes},
		"no sockets":             {"tcp/80", nothing, listening, unchecked},
		"on every node":          {"tcp/80", read(web, web), listening, yes},
		"on one node":            {"tcp/80", read(web, listens()), listening, partly},
		"on another group alone": {"tcp/80", read(listens(), listens()), listening, no},
		"on loopback":            {"tcp/80", read(listens("127.0.0.1:80"), listens()), listening, no},
		"one silent, one unread": {"tcp/80", read(listens()), listening, unchecked},
		"one heard, one unread":  {"tcp/80", read(web), listening, partly},
		"SCTP was not listed":    {"sctp/80", read(web, web), listening, unchecked},
		"no socket to find":      {"tcp/31000!", read(web, web), listening, moot},
		"no port":                {"vrrp", read(web, web), listening, moot},
		"no rules":               {"tcp/80", nothing, allowed, unchecked},
		"open":                   {"vrrp", rules(false, flows("vrrp"), none), allowed, yes},
		"closed":                 {"tcp/80", rules(false, flows("tcp/81"), none), allowed, no},
		"open for tests":         {"tcp/80", rules(false, none, flows("tcp/80")), allowed, partly},
		"not governed":           {"tcp/31000!", rules(false, none, none), allowed, moot},
		"guarded":                {"tcp/8080!", rules(true, none, none), allowed, no},
		"guarded, in the range":  {"tcp/31000!", rules(true, flows("tcp/30000-32767!"), none), allowed, no},
		"the guarded range":      {"tcp/30000-32767!", rules(true, flows("tcp/30000-32767!"), none), allowed, partly},
		"no probe":               {"tcp/80", probes(Probe{"m1", 80, 1, 0}), probed, unchecked},
		"arrived":                {"tcp/70-90", probes(Probe{"w1", 80, 1, 0}), probed, yes},
		"one lost":               {"tcp/80", probes(Probe{"w1", 80, 5, 0}, Probe{"w2", 80, 1, 1}), probed, no},
		"not provable":           {"tcp/80", probes(Probe{"w1", 80, 0, 0}), probed, unchecked},
		"provable on one node":   {"tcp/80", probes(Probe{"w1", 80, 0, 0}, Probe{"w2", 80, 1, 0}), probed, partly},
		"UDP is not probed":      {"udp/80", probes(Probe{"w1", 80, 1, 0}), probed, unchecked},
		"not watched":            {"tcp/80", nothing, used, unchecked},
		"seen":                   {"tcp/80", usage(true, false), used, yes},
		"not seen":               {"tcp/80", usage(false, true), used, no},
		"not seen, with gaps":    {"tcp/80", usage(false, false), used, unchecked},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			facts := Facts{Survey: surveyOf(flows(c.row))}
			c.given(&facts)
			rows := viewOf(Page{Facts: facts}).Rows
			i := slices.IndexFunc(rows, func(r row) bool { return r.Group == "worker" && !r.Unlisted })
			NewWithT(t).Expect(rows[i].marks[c.question].answer).To(Equal(c.want))
		})
	}
}

func TestRowsAreEachGroupsPortsAndItsStrayListeners(t *testing.T) {
	everywhere := matrix.Flow{Protocol: matrix.UDP, Ports: matrix.Port(53)}
	out := matrix.Flow{Direction: matrix.Egress, Group: "edge", Protocol: matrix.TCP, Ports: matrix.Port(443)}
	survey := surveyOf(flows("tcp/80", "tcp/81").Union(matrix.New(everywhere, out)))
	survey.Readings = map[string]inventory.Reading{"w1": listens("0.0.0.0:80", "0.0.0.0:7004", "127.0.0.1:7005")}
	finding := func(kind matrix.FindingKind, row string) matrix.Finding {
		return matrix.NewFinding(kind, flows(row).Flows()[0], "")
	}
	run := &Run{Failures: []matrix.Finding{
		finding(matrix.Excess, "tcp/7004"), finding(matrix.Missing, "tcp/81-90"), finding(matrix.Excess, "udp/1-65535"),
	}}

	var got []string
	for _, r := range viewOf(Page{Run: run, Facts: Facts{Survey: survey}}).Rows {
		got = append(got, strings.TrimSpace(r.Group+" "+r.Port()+" "+r.Flags()))
	}
	NewWithT(t).Expect(got).To(Equal([]string{
		"master udp/53", "worker tcp/80", "worker tcp/81 failing", "worker tcp/7004 failing unlisted", "worker udp/53",
		"edge udp/53", "edge egress tcp/443",
	}))
}
