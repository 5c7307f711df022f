package rollout

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// RefuseLockout returns an error that names every vital flow that the rules would close or deny, unless they are
// forced.
func (p *Plan) RefuseLockout() error {
	for _, group := range p.Survey.Groups { // or a source without addresses would seem to close everything
		if _, err := ruleset.Decide(p.Open, group.Name, p.Rules); err != nil {
			return fmt.Errorf("group %q: %w", group.Name, err)
		}
	}
	if p.intent.Force {
		return nil
	}
	if closed := p.lockouts(); closed != "" {
		return fmt.Errorf("the rules would close %s: mend the rows, or pass --force to try them anyway", closed)
	}
	return nil
}

// Blame adds to the error of a rollout what its rules were forced to close. A lost API server cannot say so itself.
func (p *Plan) Blame(err error) error {
	if closed := p.lockouts(); err != nil && closed != "" {
		return fmt.Errorf("%w\nThey were forced, though they close %s", err, closed)
	}
	return err
}

// Forced reports whether --force answers for a port.
func (p *Plan) Forced(port matrix.Flow) bool {
	return p.intent.Force && p.Survey.VitalFlows().Ports(port.Group, port.Protocol).Contains(port.Ports)
}

func (p *Plan) lockouts() string {
	if p.Rules.Audit {
		return ""
	}
	var closed []string
	decisions := p.Survey.Decide(p.Open, p.Rules)
	for _, flow := range p.Survey.VitalFlows().Flows() {
		service := judge.Vital(flow)
		what := fmt.Sprintf("%s (%s) on group %s", flow, service, flow.Group)
		switch client, shut := p.shutOut(flow, service, decisions[flow.Group]); {
		case p.Rules.Audits(flow.Group):
		case !p.Open.Ports(flow.Group, flow.Protocol).Contains(flow.Ports):
			closed = append(closed, what)
		case shut:
			closed = append(closed, what+" to "+client.String())
		case denied(flow, p.Open):
			closed = append(closed, what+" to those whom a row denies")
		}
	}
	return strings.Join(slices.Compact(append(closed, p.suspects(decisions)...)), ", ")
}

func denied(flow matrix.Flow, rows matrix.Matrix) bool {
	return slices.ContainsFunc(rows.For(flow.Group).Denied(), func(deny matrix.Flow) bool {
		lapsed, _ := deny.From(matrix.Lapsed)
		return (len(deny.Reasons) == 0 || len(lapsed.Reasons) < len(deny.Reasons)) &&
			deny.Protocol == flow.Protocol && matrix.NewPortSet(deny.Ports).Overlaps(flow.Ports)
	})
}

// RefuseVitalDenies is what is left of RefuseLockout for a file's rows that need not be a whole cluster's. The flows of
// known say which ports are vital.
func RefuseVitalDenies(known, rows matrix.Matrix) error {
	for _, flow := range known.Flows() {
		if service := judge.Vital(flow); service != "" && denied(flow, rows) {
			return fmt.Errorf("a row denies %s (%s) on group %s: mend it, or pass --force", flow, service, flow.Group)
		}
	}
	return nil
}

// shutOut finds a client that a vital flow must have, and that the rules do not admit.
func (p *Plan) shutOut(flow matrix.Flow, service string, decisions ruleset.Decisions) (netip.Addr, bool) {
	for _, group := range p.Survey.Groups {
		// Only the control plane talks to etcd and to kubelets, and every node to the rest.
		if (service == judge.Etcd || service == judge.Kubelet) && !slices.Contains(group.Roles, "master") {
			continue
		}
		for _, network := range p.Rules.Networks.Groups[group.Name] {
			if network.IsSingleIP() && decisions.Fate(flow.Protocol, flow.Ports.Min, network.Addr()) != ruleset.Admitted {
				return network.Addr(), true
			}
		}
	}
	return netip.Addr{}, false
}

// suspects names the tunnels that the rules close, and that may be those of a plugin that is not recognised. One whose
// two ends answer each other, as WireGuard's and IPsec's do, outlives the trial as an established connection.
func (p *Plan) suspects(decisions map[string]ruleset.Decisions) (closed []string) {
	if !slices.Contains(p.Survey.Closed, matrix.GapPlugin) {
		return nil
	}
	for _, group := range p.Survey.Groups {
		for _, node := range group.Nodes {
			for _, s := range p.Survey.Readings[node].Exposed() {
				shut := func(peer netip.Addr) bool {
					return p.Survey.IsNode(peer) && decisions[group.Name].Fate(s.Protocol, s.Port, peer) != ruleset.Admitted
				}
				decided := p.intent.CutUndecided || decisions[group.Name].Decided(s.Protocol, s.Port)
				if decided && len(s.Processes) == 0 && s.Protocol != matrix.TCP && !s.NFS &&
					slices.ContainsFunc(s.ClientsFrom(wire.Open), shut) {
					closed = append(closed, fmt.Sprintf("%s (a tunnel between nodes, which may be the pod network) on group %s",
						s.Flow(""), group.Name))
				}
			}
		}
	}
	slices.Sort(closed)
	return closed
}
