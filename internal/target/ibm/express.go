package ibm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// express returns, by group, the fewest rules that allow the openings, and warns of what it has to leave out.
func (l *layout) express(openings []audit.Opening, v *finding.Verdict) map[*group][]rule {
	warn := func(text string) {
		if !slices.Contains(v.Warnings, text) {
			v.Warnf("%s", text)
		}
	}
	var lanes []placed // rules without their ports
	ports := map[placed][]matrix.PortRange{}
	for _, o := range openings {
		for _, r := range l.remotesOf(o.From) {
			r.direction, r.protocol = inbound, wordFor(o.Protocol)
			switch {
			case o.Protocol == matrix.ICMPv6 && len(o.Rows()) == 0: // what a rule for all protocols admitted in name only
			case slices.Contains(wordless, o.Protocol.Number()):
				warn(fmt.Sprintf("IBM's security groups cannot name %s, so rules for it are left out", o.Traffic))
			case r.network.Addr().Is6():
				warn("IBM's security groups have no IPv6, so rules for it are left out")
			case !r.isClassic() && !l.hasNewProtocols(l.home(o.Subject).vpc):
				warn(fmt.Sprintf("rules for the protocol %s are left out: one such rule in a VPC breaks the load "+
					"balancers of its managed clusters that lack IBM's patch of January 2026. Add the first by hand, "+
					"and plans will add the rest", r.protocol))
			default:
				lane := placed{l.home(o.Subject), r}
				if ports[lane] == nil {
					lanes = append(lanes, lane)
				}
				if !r.hasPorts() {
					o.Ports = audit.AllPorts
				}
				ports[lane] = append(ports[lane], o.Ports)
			}
		}
	}
	rules := map[*group][]rule{}
	wider := map[*group][]*group{} // what a group on all of these nodes gets need not be said again
	for _, g := range l.groups {
		if own := l.members(g.reference); len(own) > 0 {
			wider[g] = where(l.attached[own[0]], func(other *group) bool {
				its := l.members(other.reference)
				return len(its) > len(own) && len(without(own, its)) == 0
			})
		}
	}
	for _, lane := range lanes {
		needed := matrix.NewPortSet(ports[lane]...)
		for _, g := range wider[lane.group] {
			needed = needed.Subtract(matrix.NewPortSet(ports[placed{g, lane.rule}]...))
		}
		for _, lane.rule.ports = range needed.Ranges() {
			rules[lane.group] = append(rules[lane.group], lane.rule)
		}
	}
	return rules
}

// hasNewProtocols reports whether a VPC already has a rule that old managed clusters cannot bear.
func (l *layout) hasNewProtocols(vpc reference) bool {
	return slices.ContainsFunc(l.groups, func(g *group) bool {
		return g.vpc == vpc && slices.ContainsFunc(g.rules, func(r rule) bool { return !r.isClassic() })
	})
}

// remotesOf returns rules that have only their remotes. It names a group with more members than were asked for only
// where there is no other.
func (l *layout) remotesOf(peers audit.Peers) (remotes []rule) {
	for _, network := range peers.Networks {
		remotes = append(remotes, rule{network: network})
	}
	for left := peers.Names; len(left) > 0; {
		candidates := l.attached[left[0]]
		if len(candidates) == 0 {
			if _, member := l.needs.Members[left[0]]; !member || slices.Contains(l.cluster.Insiders, left[0]) {
				remotes = append(remotes, rule{peer: reference{ID: left[0]}}) // somebody's security group
			}
			left = left[1:]
			continue
		}
		cost := func(g *group) []int {
			members := l.members(g.reference)
			return []int{len(without(members, peers.Names)), len(without(left, members))}
		}
		best := slices.MinFunc(candidates, func(a, b *group) int { return slices.Compare(cost(a), cost(b)) })
		remotes, left = append(remotes, rule{peer: best.reference}), without(left, l.members(best.reference))
	}
	return remotes
}

func (g *group) addition(r rule) target.Command {
	remote := r.peer.key()
	if r.network.IsValid() {
		remote = r.network.String()
	}
	args := []string{"ibmcloud", "is", "security-group-rule-add", g.key(), r.direction, r.protocol, "--remote", remote}
	if r.hasPorts() {
		args = append(args, "--port-min", strconv.Itoa(int(r.ports.Min)), "--port-max", strconv.Itoa(int(r.ports.Max)))
	}
	return target.Command{Why: fmt.Sprintf("%s: add %s", g, r), Args: args}
}

// same reports whether two rules differ at most in their IDs and in how they refer to a group.
func (r rule) same(other rule) bool {
	if r.peer.is(other.peer) {
		r.peer = other.peer
	}
	r.id = other.id
	return r == other
}
