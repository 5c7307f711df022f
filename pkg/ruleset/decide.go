package ruleset

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Fate is what the rules do with a new connection.
type Fate int

const (
	// Unlisted is dropped, since no row speaks of its port.
	Unlisted Fate = iota
	// Admitted passes.
	Admitted
	// Denied is dropped because a row says so.
	Denied
	// Restricted is dropped, since the rows of its port admit other sources only.
	Restricted
	// ByInterface passes on some interfaces, and on the others is as Restricted.
	ByInterface
)

// Opening is ports that admit the same clients.
type Opening struct {
	Protocol matrix.Protocol
	Ports    matrix.PortRange
	// From is sorted, and never empty.
	From []netip.Prefix
	// On names the one interface for which this holds, or Except those for which it does not. Most have neither.
	On     string
	Except []string
}

// Decisions is what one group's rows come to. The first match decides: the user's denies that have sources, the user's
// allows, the user's other denies, the derived rows, and the node-port range. Options.Audit does not count.
type Decisions struct {
	protocols []matrix.Protocol
	stretches map[matrix.Protocol][]stretch
}

// stretch is ports at which no row starts or ends.
type stretch struct {
	ports matrix.PortRange
	// allows are the rows other than the node-port range, which is spare. denies are those that have sources.
	allows, spare, denies []matrix.Flow
	restDenied            bool
	// admitted is whom the rules let in, and refused whom the denies name.
	admitted, refused *netipx.IPSet
	// apart holds the interfaces that a row names. The stretch itself is then that of all others.
	apart map[string]stretch
}

// ways returns the stretch of each interface that is named, and that of the others.
func (s stretch) ways() []stretch {
	return append(slices.Collect(maps.Values(s.apart)), s)
}

// Decide works out a group's decisions. It fails for a source whose addresses are not known.
func Decide(m matrix.Matrix, group string, opts Options) (Decisions, error) {
	m = m.For(group)
	d := Decisions{m.Protocols(), map[matrix.Protocol][]stretch{}}
	book := addressBook{opts.Networks, group, map[matrix.Sources]*netipx.IPSet{}}
	if len(opts.Networks.Cluster)+len(opts.Networks.Groups)+len(opts.Networks.Local) == 0 {
		book.networks = m.Networks()
	}
	for _, protocol := range d.protocols {
		all := opts.cut(m, protocol)
		for i := range all {
			if err := opts.settleWays(&all[i], book); err != nil {
				return Decisions{}, err
			}
		}
		d.stretches[protocol] = all
	}
	return d, nil
}

// cut sorts the rows of one protocol into stretches. Ports that no row has are in none.
func (o Options) cut(m matrix.Matrix, protocol matrix.Protocol) (all []stretch) {
	var edges []int
	var listed []matrix.PortRange
	for row := range m.All() {
		if row.Protocol == protocol {
			edges, listed = append(edges, int(row.Ports.Min), int(row.Ports.Max)+1), append(listed, row.Ports)
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	covered := matrix.NewPortSet(listed...)
	var parts []matrix.PortRange
	for i := 1; i < len(edges); i++ {
		if ports := (matrix.PortRange{Min: uint16(edges[i-1]), Max: uint16(edges[i] - 1)}); covered.Contains(ports) {
			parts = append(parts, ports)
		}
	}
	all = make([]stretch, len(parts))
	for i, ports := range parts {
		all[i].ports = ports
	}
	for row := range m.All() {
		if row.Protocol != protocol {
			continue
		}
		i := sort.Search(len(parts), func(i int) bool { return parts[i].Min >= row.Ports.Min })
		for ; i < len(parts) && parts[i].Min <= row.Ports.Max; i++ {
			switch s := &all[i]; {
			case row.DeniesTheRest():
				s.restDenied = true
			case row.Denied:
				s.denies = append(s.denies, row)
			case !row.Protocol.HasPorts() || row.Ports != o.NodePorts:
				s.allows = append(s.allows, row)
			case !o.GuardNAT:
				s.spare = append(s.spare, row)
			}
		}
	}
	return all
}

func (o Options) settleWays(s *stretch, book addressBook) error {
	on := func(name string) stretch {
		elsewhere := func(row matrix.Flow) bool { return !row.Interfaces.Has(name) }
		way := stretch{ports: s.ports, spare: s.spare, restDenied: s.restDenied}
		way.allows = slices.DeleteFunc(slices.Clone(s.allows), elsewhere)
		way.denies = slices.DeleteFunc(slices.Clone(s.denies), elsewhere)
		return way
	}
	var names []string
	for _, row := range slices.Concat(s.allows, s.denies) {
		names = append(names, row.Interfaces.List()...)
	}
	if len(names) == 0 {
		return o.settle(s, book)
	}
	others := on("")
	others.apart = map[string]stretch{}
	for _, name := range names {
		way := on(name)
		if err := o.settle(&way, book); err != nil {
			return err
		}
		others.apart[name] = way
	}
	*s = others
	return o.settle(s, book)
}

func (o Options) settle(s *stretch, book addressBook) (err error) {
	allows := slices.Concat(s.allows, s.spare)
	if s.restDenied {
		allows = nil
		for _, row := range s.allows {
			if own, has := row.From(matrix.FromFile); has {
				allows = append(allows, own)
			}
		}
	}
	clients := matrix.Flow.Enforced
	if o.RestrictSources {
		clients = matrix.Flow.Restricted
	}
	if s.admitted, err = book.resolve(allows, clients); err != nil {
		return err
	}
	if s.refused, err = book.resolve(s.denies, matrix.Flow.Sources); err != nil || len(s.denies) == 0 {
		return err
	}
	var rest netipx.IPSetBuilder
	rest.AddSet(s.admitted)
	rest.RemoveSet(s.refused)
	s.admitted, err = rest.IPSet()
	return err
}

// addressBook resolves each list of sources once: a group's addresses grow with the cluster.
type addressBook struct {
	networks matrix.Networks
	group    string
	known    map[matrix.Sources]*netipx.IPSet
}

var nobody = &netipx.IPSet{}

func (b addressBook) resolve(rows []matrix.Flow, sourcesOf func(matrix.Flow) matrix.Sources) (*netipx.IPSet, error) {
	if len(rows) == 0 {
		return nobody, nil
	}
	var all netipx.IPSetBuilder
	for _, row := range rows {
		sources := sourcesOf(row)
		if b.known[sources] == nil {
			row.Group, row.Reasons = b.group, []matrix.Reason{{Sources: sources}}
			networks, err := b.networks.Resolve(row)
			if err != nil {
				return nil, err
			}
			var one netipx.IPSetBuilder
			for _, network := range networks {
				one.AddPrefix(network)
			}
			if b.known[sources], err = one.IPSet(); err != nil {
				return nil, err
			}
		}
		if len(rows) == 1 {
			return b.known[sources], nil
		}
		all.AddSet(b.known[sources])
	}
	return all.IPSet()
}

func (d Decisions) at(protocol matrix.Protocol, port uint16) (stretch, bool) {
	if !protocol.HasPorts() {
		port = 0
	}
	all := d.stretches[protocol]
	i, _ := slices.BinarySearchFunc(all, port, func(s stretch, port uint16) int { return cmp.Compare(s.ports.Max, port) })
	if i == len(all) || all[i].ports.Min > port {
		return stretch{}, false
	}
	return all[i], true
}

// Fate returns what becomes of a connection. The port of a protocol without ports is ignored.
func (d Decisions) Fate(protocol matrix.Protocol, port uint16, source netip.Addr) Fate {
	source = source.Unmap().WithZone("") // as sockets report addresses, and no network contains them
	s, found := d.at(protocol, port)
	if !found {
		return Unlisted
	}
	fate := s.fate(source)
	for _, way := range s.apart {
		switch there := way.fate(source); {
		case there == fate:
		case there == Denied, fate == Denied: // a record of a drop does not say where its packets came in
			return Denied
		case there == Admitted, fate == Admitted, fate == ByInterface:
			fate = ByInterface
		default:
			fate = Restricted
		}
	}
	return fate
}

func (s stretch) fate(source netip.Addr) Fate {
	switch {
	case s.admitted.Contains(source):
		return Admitted
	case s.restDenied, s.refused.Contains(source):
		return Denied
	case len(s.allows)+len(s.spare) > 0:
		return Restricted
	}
	return Unlisted
}

// Decided reports whether a row allows a port or closes it to all the rest. The node-port range is no such row: it is
// open for Services that may come, and does not vouch for whatever else takes a port in it.
func (d Decisions) Decided(protocol matrix.Protocol, port uint16) bool {
	s, _ := d.at(protocol, port)
	return s.restDenied || slices.ContainsFunc(s.ways(), func(way stretch) bool { return len(way.allows) > 0 })
}

// Clients returns the sorted networks that are admitted to a port, on any interface.
func (d Decisions) Clients(protocol matrix.Protocol, port uint16) []netip.Prefix {
	s, found := d.at(protocol, port)
	if !found {
		return nil
	}
	var all netipx.IPSetBuilder
	for _, way := range s.ways() {
		all.AddSet(way.admitted)
	}
	set, _ := all.IPSet() // sets hold nothing invalid
	return set.Prefixes()
}

// ClientsOn returns who is admitted to a port by one interface, where "" stands for those that no row names.
func (d Decisions) ClientsOn(protocol matrix.Protocol, port uint16, name string) *netipx.IPSet {
	s, _ := d.at(protocol, port)
	return cmp.Or(s.apart[name].admitted, s.admitted, nobody)
}

// Openings returns all that is admitted, by protocol and port.
func (d Decisions) Openings() (all []Opening) {
	listed := map[*netipx.IPSet][]netip.Prefix{}
	add := func(o Opening, admitted *netipx.IPSet) {
		if listed[admitted] == nil {
			listed[admitted] = admitted.Prefixes()
		}
		if o.From = listed[admitted]; len(o.From) > 0 {
			all = append(all, o)
		}
	}
	for _, protocol := range d.protocols {
		for _, s := range d.stretches[protocol] {
			names := slices.Sorted(maps.Keys(s.apart))
			add(Opening{Protocol: protocol, Ports: s.ports, Except: names}, s.admitted)
			for _, name := range names {
				add(Opening{Protocol: protocol, Ports: s.ports, On: name}, s.apart[name].admitted)
			}
		}
	}
	return all
}
