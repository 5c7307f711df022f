// Package trial tries rules on a cluster while their undo is armed: with probes of the vital ports, with pods that must
// still reach each other, and on the nodes' real traffic.
package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/probe"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
)

// Trial is one plan on its way to the nodes.
type Trial struct {
	Plan    *rollout.Plan
	Rollout *rollout.Rollout
	// Prober has taken its baseline.
	Prober *probe.Prober
	Reader *inventory.Reader
	// Peers names nodes from whose pods to probe, though they may get no rules.
	Peers []string
}

// Run applies the rules, which stay only if they pass. If they dropped real traffic, the error holds a
// *rollout.Undecided.
func (t Trial) Run(ctx context.Context) error {
	intent, r := t.Plan.Intent(), t.Rollout
	steps := rollout.Trial{Verify: t.Prober.Vital, WatchFor: intent.WatchFor}
	nodes := r.Nodes()
	if i := slices.IndexFunc(t.Peers, func(peer string) bool { return peer != nodes[0] }); len(nodes) == 1 && i >= 0 {
		nodes = append(nodes, t.Peers[i])
	}
	if !intent.Rules.Audit && !intent.Force && len(nodes) > 1 {
		pods, unproved := startOverlay(ctx, r.Agents, r.Progress, nodes)
		defer func() { _ = pods.close(context.WithoutCancel(ctx)) }() // else they go with their namespace
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case len(unproved) > 0 && intent.CutUndecided: // nothing else would then stand between the rules and a tunnel
			return fmt.Errorf("--cut-undecided needs a trial of the pod network, which fails even before the change on "+
				"%w\nMend that, or pass --force. No rule was changed", unproved)
		case len(unproved) > 0: // which these very rules may be meant to mend
			r.Progress.Warn("the pod network is not provable, as it fails even before the change on " + unproved.Error())
		}
		steps.Verify = func(ctx context.Context, node string) error {
			return errors.Join(t.Prober.Vital(ctx, node), pods.verify(ctx, node))
		}
	}
	if !intent.Rules.Audit && !intent.CutUndecided {
		seen := newTraffic(t)
		steps.Watch = seen.watch
		defer seen.report()
	}
	return t.Plan.Blame(r.Apply(ctx, steps))
}
