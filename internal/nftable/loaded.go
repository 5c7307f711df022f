package nftable

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Loaded is what a table in a kernel does. The zero value is no table.
type Loaded struct {
	Exists bool
	// Audit is set when its input chain drops nothing.
	Audit, RestrictSources, GuardNAT bool
	Accepts                          []Accept
}

// Accept is one rule of the input chain.
type Accept struct {
	Protocol matrix.Protocol
	// Ports is one zero range for a protocol that has none.
	Ports []matrix.PortRange
	// From lacks the elements of a named set.
	From []netipx.IPRange
	// ByInterface is set if it holds on some interfaces alone.
	ByInterface bool
}

// Open returns the ports and protocols that it accepts from some source.
func (l Loaded) Open() matrix.Matrix {
	var flows []matrix.Flow
	for _, rule := range l.Accepts {
		for _, ports := range rule.Ports {
			flows = append(flows, matrix.Flow{Protocol: rule.Protocol, Ports: ports})
		}
	}
	return matrix.New(flows...)
}

// Mode describes it in a few words.
func (l Loaded) Mode() string {
	mode := "enforce"
	switch {
	case !l.Exists:
		return "none"
	case l.Audit:
		mode = "audit"
	}
	if l.RestrictSources {
		mode += "+restrict-sources"
	}
	if l.GuardNAT {
		mode += "+guard-nat"
	}
	return mode
}

// Resourced returns what both accept, and not from the same sources. It goes by meaning, port by port: rules overlap,
// and nft has several ways to list the same addresses.
func Resourced(a, b Loaded) matrix.Matrix {
	var changed []matrix.Flow
	for _, protocol := range a.Open().Protocols() {
		var differing []matrix.PortRange
		for _, ports := range pieces(protocol, slices.Concat(a.Accepts, b.Accepts)) {
			x, inA := a.sources(protocol, ports.Min)
			if y, inB := b.sources(protocol, ports.Min); inA && inB && !x.Equal(y) {
				differing = append(differing, ports)
			}
		}
		for _, ports := range matrix.NewPortSet(differing...).Ranges() {
			changed = append(changed, matrix.Flow{Protocol: protocol, Ports: ports})
		}
	}
	return matrix.New(changed...)
}

// Admitted returns the networks that it accepts on a port.
func (l Loaded) Admitted(protocol matrix.Protocol, port uint16) []netip.Prefix {
	admitted, _ := l.sources(protocol, port)
	return admitted.Prefixes()
}

// Shuts returns one of the clients' networks that the table does not wholly admit to all of a row's ports.
func (l Loaded) Shuts(row matrix.Flow, clients []netip.Prefix) (_ netip.Prefix, found bool) {
	asked := Accept{Protocol: row.Protocol, Ports: []matrix.PortRange{row.Ports}}
	for _, ports := range pieces(row.Protocol, append([]Accept{asked}, l.Accepts...)) {
		admitted, _ := l.sources(row.Protocol, ports.Min)
		for _, client := range clients {
			if row.Ports.Contains(ports) && !admitted.ContainsPrefix(client) {
				return client, true
			}
		}
	}
	return netip.Prefix{}, false
}

// pieces cuts a protocol's ports wherever a rule starts or ends.
func pieces(protocol matrix.Protocol, rules []Accept) (all []matrix.PortRange) {
	var edges []int
	for _, rule := range rules {
		for _, ports := range rule.Ports {
			if rule.Protocol == protocol {
				edges = append(edges, int(ports.Min), int(ports.Max)+1)
			}
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i := 1; i < len(edges); i++ {
		all = append(all, matrix.PortRange{Min: uint16(edges[i-1]), Max: uint16(edges[i] - 1)})
	}
	return all
}

// sources returns whom the rules admit to a port, and whether any names it.
func (l Loaded) sources(protocol matrix.Protocol, port uint16) (_ *netipx.IPSet, named bool) {
	var all netipx.IPSetBuilder
	has := func(ports matrix.PortRange) bool { return ports.Contains(matrix.Port(port)) }
	for _, rule := range l.Accepts {
		if rule.Protocol == protocol && slices.ContainsFunc(rule.Ports, has) {
			for _, from := range rule.From {
				all.AddRange(from)
			}
			named = true
		}
	}
	set, _ := all.IPSet() // a range that is not valid admits nobody
	return set, named
}
