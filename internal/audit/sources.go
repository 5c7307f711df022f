package audit

import (
	"net/netip"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// need says whom a row's sources stand for at a place.
func (c Cluster) need(row matrix.Flow, sources matrix.Sources, place Place, restrict bool) Need {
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
	if onNode && !restrict {
		need.Open, need.May = Anyone(), Anyone()
	}
	if place == Host && row.Translated() {
		need.Must = Peers{}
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
		need.May = need.May.Union(Peers{c.Networks.Local[group], []string{group}})
	}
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
