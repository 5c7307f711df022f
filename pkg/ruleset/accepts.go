package ruleset

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// acceptRules returns one rule for each protocol and set of sources, those for any source first. Denies need none:
// they have been taken out of what is admitted.
func (o Options) acceptRules(openings []Opening) (accepts []string) {
	bySource := map[string][]matrix.Flow{}
	for _, opening := range openings {
		for _, match := range sourceMatches(opening.From) {
			match = interfaceMatch(opening) + match
			bySource[match] = append(bySource[match], matrix.Flow{Protocol: opening.Protocol, Ports: opening.Ports})
		}
	}
	for _, match := range slices.Sorted(maps.Keys(bySource)) {
		var remarks []string
		if strings.Contains(match, " saddr {") && !o.RestrictSources {
			remarks = []string{nftable.AlwaysEnforced}
		}
		m := matrix.New(bySource[match]...)
		for _, protocol := range m.Protocols() {
			accepts = append(accepts, match+acceptRule(protocol, m.Ports(matrix.EveryGroup, protocol), remarks))
		}
	}
	return accepts
}

func interfaceMatch(o Opening) string {
	switch {
	case o.On != "":
		return `iifname "` + o.On + `" `
	case len(o.Except) > 0:
		return `iifname != { "` + strings.Join(o.Except, `", "`) + `" } `
	}
	return ""
}

// sourceMatches returns how a rule for each IP family starts.
func sourceMatches(networks []netip.Prefix) []string {
	if slices.Equal(networks, matrix.Everywhere()) {
		return []string{""}
	}
	byFamily := map[string][]netip.Prefix{}
	for _, network := range networks {
		family := "ip6"
		if network.Addr().Is4() {
			family = "ip"
		}
		byFamily[family] = append(byFamily[family], network)
	}
	var matches []string
	for family, list := range byFamily {
		matches = append(matches, fmt.Sprintf("%s saddr { %s } ", family, strings.Join(elements(list), ", ")))
	}
	return matches
}

// elements writes sorted networks, and those that adjoin as one range. Left to nft, a set that merges into one element
// would list otherwise once its own listing is loaded, so a table that was put back would seem changed.
func elements(networks []netip.Prefix) []string {
	var list []string
	var first, next netip.Addr
	for _, network := range networks {
		last := netipx.PrefixLastIP(network)
		if network.Addr() == next {
			list[len(list)-1] = first.String() + "-" + last.String()
		} else {
			first, list = network.Addr(), append(list, network.String())
		}
		next = last.Next()
	}
	return list
}

func acceptRule(protocol matrix.Protocol, set matrix.PortSet, remarks []string) string {
	var ports []string
	for _, r := range set.Ranges() {
		ports = append(ports, r.String())
	}
	rule := fmt.Sprintf("%s dport { %s } accept", strings.ToLower(string(protocol)), strings.Join(ports, ", "))
	if !protocol.HasPorts() {
		// By number, since nft looks other names up in a file that a node may lack.
		rule = fmt.Sprintf("meta l4proto %d accept", protocol.Number())
		remarks = append([]string{string(protocol)}, remarks...)
	}
	if len(remarks) > 0 {
		rule += fmt.Sprintf(" comment %q", strings.Join(remarks, ", "))
	}
	return rule
}
