package audit

import (
	"net/netip"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// need says what a row asks of a place.
func (c Cluster) need(row matrix.Flow, place Place, restrict bool) Need {
	return c.once(row, "", func() Need { return c.asked(row, place, restrict) })
}

// meaningKey is all that the peers of a row's need depend on.
type meaningKey struct {
	how, group                    string
	protocol                      matrix.Protocol
	sources, enforced, restricted matrix.Sources
	translated                    bool
}

// once works out a need for only the first of the rows that have the same sources. how names all else that it goes by.
func (c Cluster) once(row matrix.Flow, how string, work func() Need) Need {
	key := meaningKey{how, "", row.Protocol, row.Sources(), row.Enforced(), row.Restricted(), row.Translated()}
	if slices.Contains(slices.Concat(key.sources.List(), key.enforced.List()), matrix.SourceLocal) {
		key.group = row.Group
	}
	need := c.meanings.get(key, func() Need {
		n := work()
		return Need{Must: n.Must.shared(), Open: n.Open.shared(), May: n.May.shared()}
	})
	need.Row = row
	return need
}

func (c Cluster) asked(row matrix.Flow, place Place, restrict bool) Need {
	need := c.meaning(row, row.Sources(), place)
	if place.onNode() && (!restrict || row.Restricted() != row.Sources()) {
		// As in our own rules, only the sources that are always enforced count. None stands for anyone.
		enforced := c.meaning(row, row.Enforced(), place).Open
		if slices.Equal(need.Must.Networks, matrix.Everywhere()) {
			need.Must = enforced
		} else if len(enforced.Names) == 0 {
			need.Must.Networks = Intersect(need.Must.Networks, enforced.Networks)
		}
		if need.Open = enforced; !slices.Equal(enforced.Networks, matrix.Everywhere()) {
			need.Open = enforced.Union(need.Must)
		}
		need.May = need.Open
	}
	if place == Host && row.Translated() {
		need.Must = Peers{}
	}
	if other, is := otherFamily[row.Protocol]; is {
		need.Must.Networks, need.Open.Networks = Subtract(need.Must.Networks, other), Subtract(need.Open.Networks, other)
	}
	return need
}

// otherFamily holds the addresses from which a kind of ICMP cannot come.
var otherFamily = map[matrix.Protocol][]netip.Prefix{
	matrix.ICMP: matrix.Everywhere()[1:], matrix.ICMPv6: matrix.Everywhere()[:1],
}

// meaning says whom some sources of a row stand for at a place.
func (c Cluster) meaning(row matrix.Flow, sources matrix.Sources, place Place) Need {
	onNode := place.onNode()
	list := sources.List()
	if len(list) == 0 && onNode {
		list = []string{matrix.SourceAny}
	} else if len(list) == 0 {
		list = []string{matrix.SourceCluster}
	}

	need := Need{Row: row}
	for _, source := range list {
		var part Need
		switch network, err := netip.ParsePrefix(source); {
		case source == matrix.SourceAny:
			part = exactly(Anyone())
		case err == nil && place == Edge:
			part = exactly(Peers{Networks: Subtract([]netip.Prefix{network}, slices.Concat(c.Networks.Cluster, c.Machine))})
			part.May.Networks = []netip.Prefix{network}
		case err == nil:
			part = exactly(Peers{Networks: []netip.Prefix{network}})
		case onNode:
			part = exactly(c.seenByNode(source, row.Group))
		case source == matrix.SourceLocal:
		case place == Edge:
			part.May.Networks = slices.Concat(c.Networks.Cluster, c.Machine)
		default:
			part = c.seenByPerimeter(source)
		}
		need.Must, need.Open, need.May = need.Must.Union(part.Must), need.Open.Union(part.Open), need.May.Union(part.May)
	}
	return need
}

func exactly(p Peers) Need { return Need{Must: p, Open: p, May: p} }

// seenByNode returns the addresses of a source or, if they are not known, its name.
func (c Cluster) seenByNode(source, receiver string) Peers {
	networks, known := c.Networks.Groups[source]
	switch source {
	case matrix.SourceCluster:
		networks, known = c.Networks.Cluster, len(c.Networks.Cluster) > 0
	case matrix.SourceLocal:
		networks, known = c.Networks.Local[receiver]
	}
	if !known {
		return Peers{Names: []string{source}}
	}
	return Peers{Networks: networks}
}

// seenByPerimeter requires only nodes, since pods mostly reach other nodes under their own node's address. Where they
// do not, rules name their networks, which is no excess.
func (c Cluster) seenByPerimeter(source string) (need Need) {
	for _, group := range c.groupsMeantBy(source) {
		if !c.empty(group) {
			need.Must.Names = append(need.Must.Names, group)
		}
		need.Open.Names = append(need.Open.Names, group)
		need.May.Networks = append(need.May.Networks, c.Networks.Local[group]...)
	}
	need.May = need.May.Union(Peers{Names: need.Open.Names})
	if source == matrix.SourceCluster {
		need.Open.Networks = c.Machine
		need.May = need.May.Union(Peers{slices.Concat(c.Machine, c.Networks.Cluster), c.Insiders})
	}
	return need
}

// groupsMeantBy reads a source as derivation does: a group that has nodes, or else every group with that role.
func (c Cluster) groupsMeantBy(source string) (groups []string) {
	for _, group := range c.Groups {
		switch {
		case source == matrix.SourceCluster:
			groups = append(groups, group.Name)
		case source == group.Name && !c.empty(source):
			return []string{source}
		case source == group.Name, slices.Contains(group.Roles, source):
			groups = append(groups, group.Name)
		}
	}
	if len(groups) == 0 && c.Nodes == nil { // a file may name senders that receive nothing
		return []string{source}
	}
	return groups
}
