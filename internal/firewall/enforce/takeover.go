package enforce

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/survey"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

const takenOver = "taken over from the rules that the nodes had"

// takeOver starts the first policy from any rules that the nodes have, since nothing else remembers the flags that
// those were made with.
func (c *Change) takeOver(ctx context.Context, surveyor survey.Surveyor) (err error) {
	none := map[string]string{}
	for node := range c.Survey.Readings {
		none[node] = ""
	}
	listings, failed := rollout.List(ctx, c.site.Agents, nil, none)
	if len(failed) > 0 {
		return failed
	}
	loaded := map[string]nftable.Loaded{}
	var restricted, guarded bool
	for node, l := range listings {
		if l.Loaded.Exists {
			loaded[node], restricted, guarded = l.Loaded, restricted || l.Loaded.RestrictSources, guarded || l.Loaded.GuardNAT
		}
	}
	if len(loaded) == 0 {
		return nil
	}
	flags := surveyor.Policy.Changes
	under := func(rows []v1alpha1.Row) (*judge.Survey, error) {
		surveyor.Policy.Changes = append([]func(*v1alpha1.Spec){func(spec *v1alpha1.Spec) {
			spec.RestrictSources, spec.GuardNAT, spec.Rows = restricted, guarded, rows
		}}, flags...)
		return surveyor.Take(ctx)
	}
	bare, err := under(nil)
	if err != nil {
		return err
	}
	plan, err := c.request.Intent.Under(bare).For(bare)
	if err != nil {
		return err
	}
	if c.Survey, err = under(rowsOfTables(plan, loaded)); err != nil {
		return err
	}
	c.request.Note = "took over the rules that the nodes had"
	return c.Survey.Unread.Err()
}

// remnant is a row that makes up for a difference between a node's table and the new rules, without its ports.
type remnant struct {
	protocol matrix.Protocol
	sources  string
	denied   bool
}

// rowsOfTables returns the rows with which a plan would admit all that the nodes' tables do.
func rowsOfTables(plan *rollout.Plan, loaded map[string]nftable.Loaded) (rows []v1alpha1.Row) {
	decisions, hostnames := plan.Survey.Decide(plan.Open, plan.Rules), map[string]string{}
	for _, node := range plan.Survey.Nodes {
		hostnames[node.Name] = node.Labels[corev1.LabelHostname]
	}
	for _, group := range plan.Survey.Groups {
		// The nodes of a custom group that is now forgotten have other rows than the rest.
		byRows, holders := map[string][]v1alpha1.Row{}, map[string][]string{}
		for _, node := range group.Nodes {
			if table, has := loaded[node]; has {
				own := policy.RowsOf(remnants(table, decisions[group.Name], plan, group.Name))
				key := strings.Join(policy.Lines(v1alpha1.Spec{Rows: own}), "\n")
				byRows[key], holders[key] = own, append(holders[key], hostnames[node])
			}
		}
		for _, key := range slices.Sorted(maps.Keys(byRows)) {
			for _, row := range byRows[key] {
				if row.Reason = takenOver; len(byRows) > 1 {
					row.NodeSelector = corev1.LabelHostname + " in (" + strings.Join(holders[key], ",") + ")"
				}
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func remnants(table nftable.Loaded, due ruleset.Decisions, plan *rollout.Plan, group string) matrix.Matrix {
	ports, vital := map[remnant][]matrix.PortRange{}, plan.Survey.VitalFlows()
	table.Accepts = slices.DeleteFunc(slices.Clone(table.Accepts), func(a nftable.Accept) bool { return a.ByInterface })
	for _, flow := range table.Open().Flows() {
		for port := int(flow.Ports.Min); port <= int(flow.Ports.Max); port++ {
			at := matrix.Port(uint16(port))
			if port > 0 && plan.Rules.NodePorts.Contains(at) {
				continue
			}
			before, now := table.Admitted(flow.Protocol, at.Min), due.Clients(flow.Protocol, at.Min)
			add := func(clients []netip.Prefix, denied bool) {
				r := remnant{flow.Protocol, sourcesText(clients), denied}
				ports[r] = append(ports[r], at)
			}
			more := slices.DeleteFunc(without(before, now), func(client netip.Prefix) bool {
				return due.Fate(flow.Protocol, at.Min, client.Addr()) == ruleset.Denied
			})
			switch wasOpen, isOpen := isEverywhere(before), isEverywhere(now); {
			case len(more) > 0 && (len(now) == 0 || !wasOpen): // but what is narrower by default now stays so
				add(more, false)
			case isOpen && !wasOpen && len(before) > 0 && !vital.Ports(group, flow.Protocol).Contains(at):
				add(before, false)
				add(nil, true)
			}
		}
	}
	var flows []matrix.Flow
	for r, list := range ports {
		sources, _ := matrix.ParseSources(r.sources) // networks are always sources
		for _, span := range matrix.NewPortSet(list...).Ranges() {
			flows = append(flows, matrix.Flow{
				Group: group, Protocol: r.protocol, Ports: span, Denied: r.denied, Reasons: []matrix.Reason{{Sources: sources}},
			})
		}
	}
	return matrix.New(flows...)
}

func isEverywhere(networks []netip.Prefix) bool { return slices.Equal(networks, matrix.Everywhere()) }

func sourcesText(networks []netip.Prefix) (text string) {
	for _, network := range networks {
		text += network.String() + ","
	}
	if isEverywhere(networks) {
		return ""
	}
	return text
}

func without(networks, others []netip.Prefix) []netip.Prefix {
	var rest netipx.IPSetBuilder
	for _, network := range networks {
		rest.AddPrefix(network)
	}
	for _, network := range others {
		rest.RemovePrefix(network)
	}
	set, _ := rest.IPSet() // both lists are valid
	return set.Prefixes()
}

// lost returns the ports that a node's table opens, that its new rules close, and that no row denies.
func (c *Change) lost() (lost matrix.Matrix) {
	for node, l := range c.Listings {
		group := c.Survey.GroupOf(node)
		denied := c.Plan.Open.For(group).Denied()
		for i := range denied {
			denied[i].Denied = false
		}
		lost = lost.Union(l.Loaded.Open().Without(l.Due.Open()).For(group).Without(matrix.New(denied...)))
	}
	return lost
}
