package aws

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	// defaultQuota is the inbound rules that a group takes for each IP family.
	defaultQuota = 60
	// groupsPerNode is the default quota of groups on a network interface.
	groupsPerNode = 5

	maxDescription        = 255
	descriptionCharacters = "0123456789._-:/()#,@[]+=;{}!$*"
)

// home returns the group that takes a node group's new rules, or nil if it has none that may be changed.
func (l *layout) home(name string) *group {
	groups := l.attached(name)
	if i := slices.IndexFunc(groups, l.ours); i >= 0 {
		return groups[i]
	}
	return nil
}

// express returns, by group, the fewest entries that allow the openings. Where AWS cannot allow just that they allow
// more, which an audit of the result then finds.
func (l *layout) express(openings []audit.Opening) map[*group][]entry {
	type lane struct {
		home  *group
		grant // without ports
	}
	var lanes []lane
	rows, ranges := map[lane][]matrix.Flow{}, map[lane][]matrix.PortRange{}
	for _, o := range openings {
		for _, source := range l.sourcesOf(o.From) {
			source.protocol, source.from, source.to = o.Protocol, -1, -1
			at := lane{l.home(o.Subject), source}
			if ranges[at] == nil && at.home != nil {
				lanes = append(lanes, at)
			}
			ports := o.Ports
			if o.Protocol != matrix.TCP && o.Protocol != matrix.UDP {
				ports = source.traffic().Ports
			}
			rows[at], ranges[at] = append(rows[at], o.Rows()...), append(ranges[at], ports)
		}
	}

	entries := map[*group][]entry{}
	wider := map[*group][]*group{} // what a group on all of these nodes gets need not be said again
	for _, at := range lanes {
		if _, known := wider[at.home]; !known {
			own := l.members[at.home.id]
			wider[at.home] = slices.DeleteFunc(slices.Clone(l.groups), func(g *group) bool {
				return len(l.members[g.id]) <= len(own) || len(without(own, l.members[g.id])) > 0
			})
		}
		ports := matrix.NewPortSet(ranges[at]...)
		for _, g := range wider[at.home] {
			ports = ports.Subtract(matrix.NewPortSet(ranges[lane{g, at.grant}]...))
		}
		spans := ports.Ranges()
		byRange := rowsByRange(rows[at], spans)
		for i, r := range spans {
			e, served := entry{grant: at.grant, account: l.accountOf(at.group)}, rows[at]
			if at.protocol == matrix.TCP || at.protocol == matrix.UDP {
				e.from, e.to, served = int(r.Min), int(r.Max), byRange[i]
			}
			e.description = target.Comment("commatrix "+target.Owners(served), descriptionCharacters, maxDescription)
			entries[at.home] = append(entries[at.home], e)
		}
	}
	for _, list := range entries {
		slices.SortStableFunc(list, func(a, b entry) int {
			return cmp.Or(cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
		})
	}
	return entries
}

// sourcesOf returns grants that have only their sources. It names as few security groups as it can, and one with more
// members than were asked for only where there is no other.
func (l *layout) sourcesOf(peers audit.Peers) (sources []grant) {
	for _, network := range peers.Networks {
		sources = append(sources, grant{network: network})
	}
	for left := without(peers.Names, []string{ungrouped}); len(left) > 0; {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(l.members)), func(id string) bool {
			return !slices.Contains(l.members[id], left[0])
		})
		if len(ids) == 0 { // not a node group, so the ID of somebody's security group
			sources, left = append(sources, grant{group: left[0]}), left[1:]
			continue
		}
		cost := func(id string) []int {
			theirs := 0
			if l.services != nil && id == l.services.id { // load balancers have it too
				theirs = 1
			}
			return []int{len(without(l.members[id], peers.Names)), len(without(left, l.members[id])), theirs}
		}
		best := slices.MinFunc(ids, func(a, b string) int { return slices.Compare(cost(a), cost(b)) })
		sources, left = append(sources, grant{group: best}), without(left, l.members[best])
	}
	return sources
}

// accountOf returns the owner of a group that is not on the nodes, as the rules that refer to it give it.
func (l *layout) accountOf(id string) string {
	for _, g := range l.groups {
		for _, e := range g.entries {
			if e.group == id && id != "" && l.members[id] == nil {
				return e.account
			}
		}
	}
	return ""
}

// checkQuota adds a finding if a group cannot take the entries on top of its own. A group or a prefix list as a source
// counts in both families.
func (l *layout) checkQuota(v *finding.Verdict, g *group, added []entry) {
	var v4, v6 int
	for _, e := range slices.Concat(g.entries, added) {
		if !e.network.Addr().Is6() {
			v4++
		}
		if !e.network.Addr().Is4() {
			v6++
		}
	}
	if count, limit := max(v4, v6), cmp.Or(l.quota, g.maxRules, defaultQuota); count > limit && len(added) > 0 {
		v.Failf(target.Quota, matrix.Flow{Group: l.members[g.id][0]}, "%s would have %d inbound rules of one IP "+
			"family, and takes %d: raise the quota and give --rule-quota, or admit the cluster with one rule a port "+
			"by --machine-network", g, count, limit)
		v.Findings[len(v.Findings)-1].Rule = g.id
	}
}

// rowsByRange returns, for each of some sorted ranges, the rows that overlap it.
func rowsByRange(rows []matrix.Flow, ranges []matrix.PortRange) [][]matrix.Flow {
	byRange := make([][]matrix.Flow, len(ranges))
	for _, row := range rows {
		i := sort.Search(len(ranges), func(i int) bool { return ranges[i].Max >= row.Ports.Min })
		for ; i < len(ranges) && ranges[i].Min <= row.Ports.Max; i++ {
			byRange[i] = append(byRange[i], row)
		}
	}
	return byRange
}
