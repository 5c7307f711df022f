package probe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	canaryName     = "canary"
	canaryLifetime = 10 * time.Minute
	canaryChoices  = 32
)

func (p *Prober) canaryPorts() (choices []uint16) {
	for _, ports := range canaryRanges {
		choices = append(choices, spare(ports, p.Survey.Matrix.Union(p.Reserved).Rows())...)
	}
	return choices[:min(len(choices), canaryChoices)]
}

// Taken returns the ports that the nodes' canaries took.
func (p *Prober) Taken() (ports []uint16) {
	for _, b := range p.baselines {
		ports = append(ports, b.canaryPort)
	}
	return ports
}

func (p *Prober) canaryBaseline(ctx context.Context, node roster.Node, from vantage) (uint16, []Sent, error) {
	var probes []Sent
	port, err := p.withCanary(ctx, node, p.canaryPorts(), func(port uint16) (err error) {
		for _, address := range node.Addresses {
			for _, protocol := range []matrix.Protocol{matrix.TCP, matrix.UDP} {
				target := wire.Target{Protocol: protocol, Address: netip.AddrPortFrom(address, port), Greets: true}
				probes = append(probes, Sent{Target: target, from: from})
			}
		}
		if probes, err = p.send(ctx, node.Name, probes, silenceTimeout); err != nil || from.inPod {
			return err
		}
		silent := filter(probes, func(s Sent) bool { return !greeted(s, node.Name) })
		for i := range silent {
			silent[i].from = vantage{node: node.Name, inPod: true}
		}
		silent, err = p.send(ctx, node.Name, silent, arrivalTimeout)
		probes = append(filter(probes, func(s Sent) bool { return greeted(s, node.Name) }), silent...)
		return err
	})
	return port, probes, err
}

// withCanary runs a TCP and a UDP server on a node's addresses while during runs.
func (p *Prober) withCanary(
	ctx context.Context, node roster.Node, ports []uint16, during func(uint16) error,
) (uint16, error) {
	agent := p.Agents.OnHost(node.Name)
	port, err := remote.Call(ctx, agent, wire.Serve, wire.Server{
		Name: canaryName, Greeting: canaryGreeting(node.Name), Addresses: node.Addresses, Ports: ports,
		Lifetime: canaryLifetime,
	})
	if err != nil {
		return 0, fmt.Errorf("starting the canary: %w", err)
	}
	return port, errors.Join(during(port), remote.Do(ctx, agent, wire.Stop, canaryName))
}

func canaryGreeting(node string) string { return fmt.Sprintf("commatrix canary of %.200s\n", node) }

func greeted(probe Sent, node string) bool { return probe.Result.Greeting == canaryGreeting(node) }

// Canaries checks that each node drops an unlisted port of a protocol, on each IP family. Silence alone could be
// anybody's doing, so the node's own record of the drop must have grown too.
func (p *Prober) Canaries(ctx context.Context, nodes roster.Roster, protocol matrix.Protocol) finding.Verdict {
	check := func(ctx context.Context, name string) (v finding.Verdict, err error) {
		node, _ := nodes.Find(name)
		before := filter(p.baselines[name].canaries, func(s Sent) bool { return s.Target.Protocol == protocol })
		for _, probe := range filter(before, func(s Sent) bool { return !greeted(s, name) }) {
			v.Failf(matrix.Unknown, p.canaryFlow(name, probe), "no drop can be proved on node %s: even without the "+
				"rules, a %s probe from %s to its canary at %s %s", name, protocol, probe.from, probe.Target.Address, probe.fate())
		}
		probes := p.again(filter(before, func(s Sent) bool { return greeted(s, name) }), name, nodes)

		var dropped finding.Verdict
		_, err = p.withCanary(ctx, node, []uint16{p.baselines[name].canaryPort}, func(uint16) (err error) {
			dropped, probes, err = p.expectDropped(ctx, name, probes)
			return err
		})
		if v.Add(dropped); err != nil {
			return v, err
		}
		return v, p.OwnDrop(ctx, name, probes)
	}
	return p.onEach(ctx, fmt.Sprintf("probing the %s canaries", protocol), nodes, check)
}

// expectDropped sends the probes, and returns them with their results.
func (p *Prober) expectDropped(ctx context.Context, node string, probes []Sent) (v finding.Verdict, _ []Sent, _ error) {
	before, err := remote.Call(ctx, p.Agents.OnHost(node), wire.Inspect, wire.Nothing{})
	if err != nil {
		return v, nil, err
	}
	if probes, err = p.send(ctx, node, probes, silenceTimeout); err != nil {
		return v, nil, err
	}
	after, err := remote.Call(ctx, p.Agents.OnHost(node), wire.Inspect, wire.Nothing{})
	if err != nil {
		return v, nil, err
	}
	for _, probe := range probes {
		p.judgeCanary(&v, node, probe, after.Packets(probe.Target) > before.Packets(probe.Target))
	}
	return v, probes, nil
}

func (p *Prober) judgeCanary(v *finding.Verdict, node string, probe Sent, recorded bool) {
	flow := p.canaryFlow(node, probe)
	kind := "unlisted"
	if probe.flow.Protocol != "" {
		kind = "restricted"
	}
	what := fmt.Sprintf("a probe from %s to the %s %s on %s", probe.from, kind, flow, probe.Target.Address.Addr())
	switch {
	case probe.arrived():
		v.Failf(matrix.Excess, flow, "node %s does not deny by default: %s was %s", node, what, probe.Result)
	case probe.Result.Outcome != wire.TimedOut:
		v.Failf(matrix.Unknown, flow, "node %s: %s was not dropped, but %s", node, what, probe.Result)
	case !recorded:
		v.Failf(matrix.Unknown, flow, "node %s: %s timed out, but its rules have no record of dropping it", node, what)
	default:
		v.Notef("node %s dropped and recorded %s", node, what)
	}
}

func (p *Prober) canaryFlow(node string, probe Sent) matrix.Flow {
	return matrix.Flow{
		Group: p.Survey.GroupOf(node), Protocol: probe.Target.Protocol, Ports: matrix.Port(probe.Target.Address.Port()),
	}
}
