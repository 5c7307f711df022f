package probe

import (
	"context"
	"net/netip"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// admitted reports whether the live matrix, under the rules' options, lets a probe of a node in.
func (p *Prober) admitted(node string, probe Sent) bool {
	return p.admits(p.Survey.Matrix, node, probe.Target, probe.Result.Source)
}

func (p *Prober) admits(m matrix.Matrix, node string, target wire.Target, source netip.Addr) bool {
	return ruleset.Admits(m, p.Survey.GroupOf(node), p.Rules, target.Protocol, target.Address.Port(), source)
}

// strangerProbes returns probes of a node's restricted ports, each from a node that its row does not admit.
func (p *Prober) strangerProbes(node roster.Node, nodes roster.Roster) []Sent {
	if !p.Rules.RestrictSources {
		return nil
	}
	// One node of each group is enough, and a different one for each target spreads the load.
	var strangers []roster.Node
	own := slices.Index(nodes.Names(), node.Name)
	for _, group := range p.Survey.Groups {
		others := slices.DeleteFunc(slices.Clone(group.Nodes), func(name string) bool { return name == node.Name })
		if len(others) > 0 {
			if stranger, found := nodes.Find(others[own%len(others)]); found {
				strangers = append(strangers, stranger)
			}
		}
	}
	var probes []Sent
	open := p.Survey.Matrix.For(p.Survey.GroupOf(node.Name))
	for _, probe := range filter(p.listedProbes(node, vantage{}), func(s Sent) bool { return !s.flow.Translated() }) {
		shutOut := func(address netip.Addr) bool {
			return address.Is4() == probe.Target.Address.Addr().Is4() && !p.admits(open, node.Name, probe.Target, address)
		}
		i := slices.IndexFunc(strangers, func(n roster.Node) bool { return slices.ContainsFunc(n.Addresses, shutOut) })
		if i >= 0 {
			probe.from = vantage{node: strangers[i].Name}
			probes = append(probes, probe)
		}
	}
	return probes
}

// Restricted checks that each node drops a listed TCP port for a node that the port's row does not admit.
func (p *Prober) Restricted(ctx context.Context, nodes roster.Roster) verdict.Verdict {
	check := func(ctx context.Context, node string) (v verdict.Verdict, err error) {
		probes := filter(p.baselines[node].strangers, func(s Sent) bool {
			_, stayed := nodes.Find(s.from.node)
			return stayed && s.Result.Arrived() && !p.admitted(node, s)
		})
		if len(probes) == 0 {
			v.Notef("node %s has no restricted port that a node outside its sources reached without the rules", node)
			return v, nil
		}
		if v, probes, err = p.expectDropped(ctx, node, probes); err != nil {
			return v, err
		}
		return v, p.OwnDrop(ctx, node, probes)
	}
	return p.onEach(ctx, "probing from sources that are not admitted", nodes, check)
}
