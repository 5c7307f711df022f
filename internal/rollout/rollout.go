// Package rollout puts rules on nodes so that a mistake undoes itself, reads them back, and removes them.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Rollout is one set of rules on its way to the nodes.
type Rollout struct {
	Agents   *remote.Agents
	Progress *progress.Reporter
	// Rules holds the text for each node.
	Rules map[string]string
	// ConfirmWithin is how long a node keeps rules that have not been confirmed.
	ConfirmWithin time.Duration
	Persist       bool

	mu      sync.Mutex
	touched []string
}

// ForRun appends to rendered rules what a run adds: the openings for its tests, and the mark of who holds the table.
func ForRun(rules, holder string, testPorts matrix.Matrix) string {
	lines := []string{"", "# Added for one run of commatrix-tests.",
		fmt.Sprintf("add chain inet %s %s%s", recorder.Table, wire.HolderPrefix, holder)}
	for _, protocol := range []matrix.Protocol{matrix.TCP, matrix.UDP, matrix.SCTP} {
		for _, ports := range testPorts.Ports(matrix.EveryGroup, protocol).Ranges() {
			lines = append(lines, fmt.Sprintf("add element inet %s %s%s { %s }",
				recorder.Table, recorder.TestPorts, strings.ToLower(string(protocol)), ports))
		}
	}
	return rules + strings.Join(lines, "\n") + "\n"
}

// Check has every node try its rules in an empty network namespace and rehearse the undo. No packet is affected.
func (r *Rollout) Check(ctx context.Context) error {
	step := r.Progress.Start("checking the rules and rehearsing the undo")
	return step.End(fanout.Each(ctx, step, r.nodes(), func(ctx context.Context, node string) error {
		return remote.Do(ctx, r.Agents.OnHost(node), wire.Check, r.Rules[node])
	}))
}

// Apply loads the rules: on the first node of each distinct text alone, then on all the others. A node keeps them only
// once verify has passed and a new exec has reached it. If any node fails, all are undone.
func (r *Rollout) Apply(ctx context.Context, verify func(context.Context, string) error) error {
	step := r.Progress.Start("applying the rules")
	step.Count(0, len(r.Rules))
	var err error
	for _, wave := range r.waves() {
		err = fanout.Each(ctx, nil, wave, func(ctx context.Context, node string) error {
			if err := r.applyTo(ctx, node, verify); err != nil {
				return err
			}
			step.Count(1, 0)
			return nil
		})
		if err != nil {
			break
		}
	}
	if step.End(err) == nil || ctx.Err() != nil {
		return err
	}
	if undoErr := r.Remove(ctx, nil); undoErr != nil {
		return errors.Join(err, fmt.Errorf("the rules could not be undone on %w", undoErr))
	}
	return fmt.Errorf("%w\nThe rules were undone on every node", err)
}

func (r *Rollout) applyTo(ctx context.Context, node string, verify func(context.Context, string) error) error {
	r.mu.Lock()
	r.touched = append(r.touched, node)
	r.mu.Unlock()

	agent := r.Agents.OnHost(node)
	if err := remote.Do(ctx, agent, wire.Load, wire.Trial{Rules: r.Rules[node], UndoAfter: r.ConfirmWithin}); err != nil {
		return fmt.Errorf("loading the rules: %w", err)
	}
	if err := verify(ctx, node); err != nil {
		return err
	}
	confirmation := wire.Confirmation{Rules: r.Rules[node], Persist: r.Persist}
	if err := remote.Do(ctx, agent, wire.Confirm, confirmation); err != nil {
		return fmt.Errorf("confirming the rules: %w", err)
	}
	return nil
}

// waves starts with the shortest text. That is the workers', so a fault common to all is met off the control plane.
func (r *Rollout) waves() [][]string {
	nodes := r.nodes()
	slices.SortStableFunc(nodes, func(a, b string) int { return len(r.Rules[a]) - len(r.Rules[b]) })
	var (
		waves [][]string
		rest  []string
	)
	tried := map[string]bool{}
	for _, node := range nodes {
		if tried[r.Rules[node]] {
			rest = append(rest, node)
		} else {
			waves, tried[r.Rules[node]] = append(waves, []string{node}), true
		}
	}
	return append(waves, rest)
}

func (r *Rollout) nodes() []string { return slices.Sorted(maps.Keys(r.Rules)) }

// Remove takes the rules off every node that may have got them, except those that gone reports as deleted.
func (r *Rollout) Remove(ctx context.Context, gone func(node string) bool) error {
	r.mu.Lock()
	nodes := slices.Clone(r.touched)
	r.mu.Unlock()
	if gone != nil {
		nodes = slices.DeleteFunc(nodes, gone)
	}
	// A node that the rules have cut off comes back when its undo fires.
	return Remove(ctx, r.Agents, r.Progress, nodes, r.ConfirmWithin+kube.Patience)
}

// Remove takes a run's rules off the nodes, with all that makes them persist, and sees that the table is gone. It can
// be repeated, and never touches a table that no run has marked.
func Remove(
	ctx context.Context, agents *remote.Agents, report *progress.Reporter, nodes []string, patience time.Duration,
) error {
	if len(nodes) == 0 {
		return nil
	}
	step := report.Start("removing the rules")
	return step.End(fanout.Each(ctx, step, nodes, func(ctx context.Context, node string) error {
		return kube.Ride(ctx, patience, func() error {
			state, err := remote.Call(ctx, agents.OnHost(node), wire.Remove, wire.Nothing{})
			switch {
			case errors.Is(err, roster.ErrNotReady):
				return &kube.StreamError{Err: err} // worth waiting for: the rules may be why, and their undo will fire
			case err == nil && state.Holder != "":
				return errors.New("the table is still there after it was deleted")
			case err == nil && state.Loaded:
				report.Warn(fmt.Sprintf("node %s has a table inet %s that is not the suite's, and keeps it",
					node, recorder.Table))
			}
			return err
		})
	}))
}
