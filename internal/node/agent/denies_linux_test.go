package agent_test

import (
	"slices"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

func TestEnforcedSourcesAndDeniesDecideInTheirOrder(t *testing.T) {
	row := func(flow, from string, evidence matrix.Evidence, denied bool) matrix.Flow {
		parsed, err := matrix.ParseFlow(flow)
		must(t, err)
		sources, err := matrix.ParseSources(from)
		must(t, err)
		parsed.Denied, parsed.Reasons = denied, []matrix.Reason{{Evidence: evidence, Sources: sources, Enforced: sources}}
		return parsed
	}
	derived := func(flow string) matrix.Flow { return row(flow, "", matrix.FromCatalog, false) }
	allow := func(flow, from string) matrix.Flow { return row(flow, from, matrix.FromFile, false) }
	deny := func(flow, from string) matrix.Flow { return row(flow, from, matrix.FromFile, true) }
	const bastion, neighbour, stranger = "10.0.0.1", "10.0.0.2", "fd00::9"
	for name, c := range map[string]struct {
		flow     string
		rows     []matrix.Flow
		admitted []string
	}{
		"an allow with sources":   {"udp/514", []matrix.Flow{allow("udp/514", "10.0.0.0/8")}, []string{bastion, neighbour}},
		"one without ports":       {"vrrp", []matrix.Flow{allow("vrrp", stranger)}, []string{stranger}},
		"a deny of a derived row": {"tcp/22", []matrix.Flow{derived("tcp/22"), deny("tcp/22", "")}, nil},
		"a deny in the node-port range": {
			"tcp/31337", []matrix.Flow{derived("tcp/30000-32767"), deny("tcp/31337", "")}, nil,
		},
		"only from the bastion": {
			"tcp/22", []matrix.Flow{derived("tcp/22"), allow("tcp/22", bastion), deny("tcp/22", "")}, []string{bastion},
		},
		"a deny with sources": {
			"tcp/22", []matrix.Flow{allow("tcp/22", ""), deny("tcp/22", neighbour)}, []string{bastion, stranger},
		},
	} {
		t.Run(name, func(t *testing.T) {
			node, peer := newNode(t)
			on := map[bool]*inbox{true: node.receive(at(t, c.flow, "0.0.0.0"))}
			on[false] = node.receive(at(t, c.flow, "2001:db8::1"))
			node.enforce(matrix.New(c.rows...), ruleset.Options{NodePorts: nodePorts})
			for _, client := range []string{bastion, neighbour, stranger} {
				way := channel{peer, at(t, c.flow, "::"), on[client != stranger]}.from(node, client)
				if slices.Contains(c.admitted, client) {
					way.lives()
				} else {
					way.dies(node, c.flow)
				}
			}
		})
	}
}

func TestARowHoldsOnItsInterfacesAlone(t *testing.T) {
	for name, c := range map[string]struct {
		denied   bool
		on       string
		admitted bool
	}{
		"an allow here": {false, "eth0", true}, "an allow elsewhere": {false, "eth9", false},
		"a deny here": {true, "eth0,eth9", false}, "a deny elsewhere": {true, "eth9", true},
	} {
		t.Run(name, func(t *testing.T) {
			row, err := matrix.ParseFlow("tcp/22")
			must(t, err)
			var rows []matrix.Flow
			if c.denied {
				rows = append(rows, row)
			}
			row.Denied, row.Reasons = c.denied, []matrix.Reason{{Evidence: matrix.FromFile}}
			row.Interfaces, err = matrix.ParseInterfaces(c.on)
			must(t, err)
			node, peer := newNode(t)
			inbox := node.receive(at(t, "tcp/22", "0.0.0.0"))
			node.enforce(matrix.New(append(rows, row)...), ruleset.Options{})
			if way := (channel{peer, at(t, "tcp/22", "::"), inbox}).from(node, "10.0.0.2"); c.admitted {
				way.lives()
			} else {
				way.dies(node, "tcp/22")
			}
			if open := call(node, wire.List, "").Loaded.Open(); len(open.Flows()) != 1 {
				t.Errorf("the rules read back as %v", open.Flows())
			}
		})
	}
}
