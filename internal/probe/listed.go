package probe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// wholeRange is the widest range of which every port is probed. A wider one is probed at its ends and its listeners.
const wholeRange = 64

func (p *Prober) listedProbes(node roster.Node, from vantage) []Sent {
	var probes []Sent
	for _, flow := range p.Survey.Matrix.For(p.Survey.GroupOf(node.Name)).Flows() {
		if flow.Protocol != matrix.TCP {
			continue
		}
		for port := int(flow.Ports.Min); port <= int(flow.Ports.Max); port++ {
			one := flow
			one.Ports = matrix.Port(uint16(port))
			_, listens := p.Survey.Readings[node.Name].Listener(matrix.TCP, one.Ports)
			atEnd := one.Ports.Min == flow.Ports.Min || one.Ports.Max == flow.Ports.Max
			if !listens && !atEnd && flow.Ports.Max-flow.Ports.Min >= wholeRange {
				continue
			}
			for _, address := range node.Addresses {
				target := wire.Target{Protocol: matrix.TCP, Address: netip.AddrPortFrom(address, one.Ports.Min)}
				probes = append(probes, Sent{Target: target, from: from, flow: one})
			}
		}
	}
	return probes
}

// Listed checks that every listed TCP port that was answered or refused without the rules still is. With hostOnly it
// leaves out translated ports, whose fate after a drain depends on where their pods went.
func (p *Prober) Listed(ctx context.Context, nodes roster.Roster, hostOnly bool) verdict.Verdict {
	check := func(ctx context.Context, node string) (verdict.Verdict, error) {
		before := filter(p.baselines[node].listed, func(s Sent) bool { return !hostOnly || !s.flow.Translated() })
		v := unprovable(node, before)
		provable := filter(before, func(s Sent) bool { return s.Result.Arrived() })
		lost, err := p.lost(ctx, p.again(provable, node, nodes))
		if err != nil {
			return v, err
		}
		p.tallies.add(node, before, lost)
		for _, probe := range lost {
			v.Failf(matrix.Missing, probe.flow, "%s of node %s was reachable without the rules; under them a new "+
				"connection from %s to %s %s", verdict.Describe(probe.flow), node, probe.from, probe.Target.Address, probe.Result)
		}
		v.Notef("node %s: %d of %d probes arrived", node, len(provable)-len(lost), len(provable))
		return v, p.OwnDrop(ctx, node, lost)
	}
	return p.onEach(ctx, "probing the listed ports", nodes, check)
}

// Vital checks that a node's API server, kubelet and etcd still take new connections.
func (p *Prober) Vital(ctx context.Context, node string) error {
	lost, err := p.lost(ctx, filter(p.baselines[node].listed, func(s Sent) bool {
		return s.Result.Arrived() && rollout.Vital(s.flow) != ""
	}))
	for _, probe := range lost {
		err = errors.Join(err, fmt.Errorf("the rules cut off %s: a new connection from %s to %s (%s) %s",
			rollout.Vital(probe.flow), probe.from, probe.Target.Address, probe.flow, probe.Result))
	}
	return err
}

// lost sends the probes, and returns those that did not arrive.
func (p *Prober) lost(ctx context.Context, probes []Sent) ([]Sent, error) {
	now, err := p.send(ctx, probes, arrivalTimeout)
	return filter(now, func(s Sent) bool { return !s.Result.Arrived() }), err
}

// unprovable reports the probes that did not arrive even without the rules. That is a failure only for the API server
// and the kubelet, which nodes can always reach: then the probes themselves do not work.
func unprovable(node string, before []Sent) verdict.Verdict {
	var (
		v     verdict.Verdict
		names []string
	)
	for _, probe := range filter(before, func(s Sent) bool { return !s.Result.Arrived() }) {
		service := rollout.Vital(probe.flow)
		onOtherFamily := slices.ContainsFunc(before, func(s Sent) bool {
			return s.flow.Ports == probe.flow.Ports && s.Result.Arrived()
		})
		if (service == rollout.APIServer || service == rollout.Kubelet) && !onOtherFamily {
			v.Failf(matrix.Unknown, probe.flow, "%s (%s) of node %s must be provable, but even without the rules a "+
				"connection from %s to %s %s", probe.flow, service, node, probe.from, probe.Target.Address, probe.Result)
			continue
		}
		names = append(names, fmt.Sprintf("%s on %s", probe.flow, probe.Target.Address.Addr()))
	}
	if len(names) > 0 {
		v.Warnf("node %s: not provable from %s, being unreachable without the rules too: %s",
			node, before[0].from, strings.Join(names, ", "))
	}
	return v
}
