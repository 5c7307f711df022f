package ruleset

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Admits reports whether the rules that Render makes for a group let a source open a connection to a port. The
// port of a protocol without ports is ignored. So is Options.Audit: what it only records counts as not admitted.
func Admits(
	m matrix.Matrix, group string, opts Options, protocol matrix.Protocol, port uint16, source netip.Addr,
) bool {
	source = source.Unmap().WithZone("") // as sockets report addresses, and no network contains them
	return slices.ContainsFunc(opts.flows(m, group), func(flow matrix.Flow) bool {
		if flow.Protocol != protocol || protocol.HasPorts() && !flow.Ports.Contains(matrix.Port(port)) {
			return false
		}
		networks, _ := opts.networks(flow) // Render gives no rules at all then
		return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(source) })
	})
}

// flows returns those of a group that become rules.
func (o Options) flows(m matrix.Matrix, group string) []matrix.Flow {
	return slices.DeleteFunc(m.For(group).Flows(), func(flow matrix.Flow) bool {
		return o.GuardNAT && flow.Protocol.HasPorts() && flow.Ports == o.NodePorts
	})
}

func (o Options) networks(flow matrix.Flow) ([]netip.Prefix, error) {
	if !o.RestrictSources {
		return matrix.Everywhere(), nil
	}
	return o.Networks.Resolve(flow)
}

// acceptRules returns one rule for each protocol and set of sources, those for any source first.
func (o Options) acceptRules(m matrix.Matrix, group string) ([]string, error) {
	bySource := map[string][]matrix.Flow{}
	for _, flow := range o.flows(m, group) {
		networks, err := o.networks(flow)
		if err != nil {
			return nil, err
		}
		for _, match := range sourceMatches(networks) {
			bySource[match] = append(bySource[match], flow)
		}
	}
	var accepts []string
	for _, match := range slices.Sorted(maps.Keys(bySource)) {
		for _, rule := range portRules(matrix.New(bySource[match]...), group) {
			accepts = append(accepts, match+rule)
		}
	}
	return accepts, nil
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

func portRules(m matrix.Matrix, group string) []string {
	var protocols []matrix.Protocol
	for _, flow := range m.Flows() {
		protocols = append(protocols, flow.Protocol)
	}

	var rules []string
	for _, protocol := range slices.Compact(protocols) {
		if !protocol.HasPorts() {
			// By number, since nft looks other names up in a file that a node may lack.
			rules = append(rules, fmt.Sprintf("meta l4proto %d accept comment %q", protocol.Number(), protocol))
			continue
		}
		var ports []string
		for _, r := range m.Ports(group, protocol).Ranges() {
			ports = append(ports, r.String())
		}
		name := strings.ToLower(string(protocol))
		rules = append(rules, fmt.Sprintf("%s dport { %s } accept", name, strings.Join(ports, ", ")))
	}
	return rules
}
