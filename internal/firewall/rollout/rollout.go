// Package rollout puts rules on nodes so that a mistake undoes itself, reads them back, and removes them. The suite
// and the plugin both go this one way.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/kube/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/mco"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

// batchSize bounds how many nodes one mistake can cut off at once.
const batchSize = 25

// watchInterval is about how long a receiver can be without its traffic before a trial ends.
const watchInterval = 3 * time.Second

// Trial is what rules must pass on every node while its undo is armed.
type Trial struct {
	// Verify is called once a node has the rules.
	Verify func(ctx context.Context, node string) error
	// Watch, unless nil, is called for the nodes of each wave, and then for all until WatchFor has passed.
	Watch    func(ctx context.Context, nodes []string) error
	WatchFor time.Duration
}

// Rollout is one set of rules on its way to the nodes: first Claim, then Check, then Apply.
type Rollout struct {
	Agents   *remote.Agents
	Progress *progress.Reporter
	// Holder is the name with which the rules are marked.
	Holder string
	// Rules holds the text for each node.
	Rules map[string]string
	// ControlPlane names the nodes that go last.
	ControlPlane []string
	// ConfirmWithin is how long a node keeps rules that have not been confirmed.
	ConfirmWithin time.Duration
	Persist       bool
	// Auditing names the nodes whose rules drop nothing. They keep the drops that they had recorded.
	Auditing []string
	// Partial is set if some nodes get no rules, whose MachineConfigs must then stay.
	Partial bool

	// Pools is nil unless the cluster has a Machine Config Operator.
	Pools *mco.Operator
	// PoolRules, unless nil, holds the text for each pool, and the rules persist as MachineConfigs.
	PoolRules map[string]string
	// Temporary rules take the place of other MachineConfigs of our name only until Remove.
	Temporary bool

	// replaces holds whose table each node had when it was claimed.
	replaces map[string]string
	touched  []string
	// oldestTimer is when the undo of all touched nodes was last wound up.
	oldestTimer time.Time
	// poolsTouched is set once there may be something to withdraw.
	poolsTouched bool
	// clock and sleep, unless nil, stand in for time.Now and kube.Sleep.
	clock func() time.Time
	sleep func(context.Context, time.Duration) error
}

// Claim finds out whose table each node has. It fails if a node cannot be asked, if another rollout is under way, or
// if mayReplace objects to a holder.
func (r *Rollout) Claim(ctx context.Context, mayReplace func(holder string) error) (map[string]string, error) {
	if err := r.claimPools(ctx, mayReplace); err != nil {
		return nil, err
	}
	holders, refused := fanout.Map(ctx, nil, r.Nodes(), func(ctx context.Context, node string) (string, error) {
		tenure, err := remote.Call(ctx, r.Agents.OnHost(node), wire.Status, wire.Nothing{})
		if err == nil {
			err = tenure.Busy()
		}
		// Rules that are only waiting for the next boot are as much their holder's.
		holders := []string{tenure.Holder, wire.HolderOf(tenure.BootRules), tenure.PoolHolder}
		if r.borrows(tenure.PoolHolder) && tenure.BootRules == "" {
			holders = slices.DeleteFunc(holders, func(holder string) bool { return holder == tenure.PoolHolder })
		}
		for _, holder := range holders {
			if err == nil && holder != "" {
				err = mayReplace(holder)
			}
		}
		return tenure.Holder, err
	})
	r.replaces = holders
	return holders, refused.Err()
}

// Check has every node try its rules in an empty network namespace and rehearse the undo. No packet is affected.
func (r *Rollout) Check(ctx context.Context) error {
	step := r.Progress.Start("checking the rules and rehearsing the undo")
	return step.End(fanout.Each(ctx, step, r.Nodes(), func(ctx context.Context, node string) error {
		return remote.Do(ctx, r.Agents.OnHost(node), wire.Check, r.Rules[node])
	}))
}

// Apply tries the rules on the first node of each distinct text alone, and then on the others in batches. No node is
// confirmed until the trial and a new exec have passed on all, so if this program dies before that, all undo
// themselves. Only then do the pools get them. After a failure or an interrupt, every node is put back as it was.
func (r *Rollout) Apply(ctx context.Context, trial Trial) error {
	step := r.Progress.Start("trying the rules")
	err := step.End(r.try(ctx, step, trial))
	if err == nil && trial.Watch != nil {
		step = r.Progress.Start("watching real traffic for " + trial.WatchFor.String())
		err = step.End(r.watch(ctx, trial))
	}
	if err == nil {
		step = r.Progress.Start("confirming the rules")
		err = step.End(r.onEach(ctx, step, r.touched, wire.Confirm))
	}
	if err == nil {
		err = r.persistByPool(ctx)
	}
	if err == nil {
		return r.supersede(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		err = fmt.Errorf("the rollout was stopped: %w", cause) // whatever the nodes then said only follows from that
	}
	ctx = context.WithoutCancel(ctx)
	if undoErr := r.withdraw(ctx, func() error { return r.revert(ctx) }); undoErr != nil {
		return errors.Join(err, fmt.Errorf("the rules could not be wholly undone: %w\n"+
			"A node that had not confirmed them undoes them itself within %s", undoErr, r.ConfirmWithin))
	}
	return fmt.Errorf("%w\nThe rules were undone on every node", err)
}

func (r *Rollout) try(ctx context.Context, step *progress.Step, trial Trial) error {
	step.Count(0, len(r.Rules))
	r.oldestTimer = r.now()
	for _, wave := range r.waves() {
		r.touched = append(r.touched, wave...)
		err := fanout.Each(ctx, nil, wave, func(ctx context.Context, node string) error {
			err := r.tryOn(ctx, node, trial.Verify)
			if err == nil {
				step.Count(1, 0)
			}
			return err
		})
		if err == nil && trial.Watch != nil {
			err = trial.Watch(ctx, wave)
		}
		if err == nil {
			err = r.keepArmed(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// watch ends with a look that began after the time was up, so that all of that time is covered.
func (r *Rollout) watch(ctx context.Context, trial Trial) error {
	sleep := kube.Sleep
	if r.sleep != nil {
		sleep = r.sleep
	}
	for end := r.now().Add(trial.WatchFor); ; {
		left := end.Sub(r.now())
		pause := min(left, watchInterval, r.ConfirmWithin/6)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		for batch := range slices.Chunk(r.touched, batchSize) {
			if err := trial.Watch(ctx, batch); err != nil {
				return err
			}
			if err := r.keepArmed(ctx); err != nil {
				return err
			}
		}
		if pause >= left {
			return nil
		}
	}
}

// keepArmed winds up every undo before the oldest can fire.
func (r *Rollout) keepArmed(ctx context.Context) error {
	if r.now().Sub(r.oldestTimer) <= r.ConfirmWithin/3 {
		return nil
	}
	r.oldestTimer = r.now()
	return r.onEach(ctx, nil, r.touched, wire.Extend)
}

func (r *Rollout) tryOn(ctx context.Context, node string, verify func(context.Context, string) error) error {
	if err := r.do(ctx, node, wire.Load); err != nil {
		return err
	}
	// Once the undo has fired, new connections work again and prove nothing.
	inTime, cancel := context.WithTimeout(ctx, r.ConfirmWithin)
	defer cancel()
	err := verify(inTime, node)
	if err == nil {
		err = r.do(inTime, node, wire.Extend)
	}
	if err != nil && ctx.Err() == nil && inTime.Err() != nil {
		return fmt.Errorf("no new connection through the API server and the kubelet worked within %s: %w",
			r.ConfirmWithin, err)
	}
	return err
}

func (r *Rollout) onEach(ctx context.Context, step *progress.Step, nodes []string, op wire.TrialOp) error {
	return fanout.Each(ctx, step, nodes, func(ctx context.Context, node string) error { return r.do(ctx, node, op) })
}

func (r *Rollout) do(ctx context.Context, node string, op wire.TrialOp) error {
	err := remote.Do(ctx, r.Agents.OnHost(node), op, wire.Trial{
		Rules: r.Rules[node], Holder: r.Holder, By: whoami(), Replaces: r.replaces[node],
		UndoAfter: r.ConfirmWithin, Persist: r.Persist && r.PoolRules == nil,
		KeepDrops: slices.Contains(r.Auditing, node),
	})
	if err != nil {
		return fmt.Errorf("could not %s the trial of the rules: %w", op, err)
	}
	return nil
}

func (r *Rollout) revert(ctx context.Context) error {
	step := r.Progress.Start("undoing the rules")
	// A node that the rules have cut off comes back when its undo fires.
	deadline := time.Now().Add(r.ConfirmWithin + kube.Patience)
	return step.End(fanout.Each(ctx, step, r.touched, func(ctx context.Context, node string) error {
		return persevere(ctx, deadline, func() error {
			return remote.Do(ctx, r.Agents.OnHost(node), wire.Revert, r.Holder)
		})
	}))
}

// waves starts with one node of each distinct text alone, and has the workers go before the control plane throughout,
// so that a fault is met off the control plane if it can be.
func (r *Rollout) waves() [][]string {
	var first, batches [][]string
	for _, controlPlane := range []bool{false, true} {
		var rest []string
		tried := map[string]bool{}
		for _, node := range r.Nodes() {
			switch text := r.Rules[node]; {
			case slices.Contains(r.ControlPlane, node) != controlPlane:
			case tried[text]:
				rest = append(rest, node)
			default:
				first, tried[text] = append(first, []string{node}), true
			}
		}
		batches = slices.AppendSeq(batches, slices.Chunk(rest, batchSize))
	}
	return append(first, batches...)
}

// Nodes returns the sorted names of the nodes that get rules.
func (r *Rollout) Nodes() []string { return slices.Sorted(maps.Keys(r.Rules)) }

func (r *Rollout) now() time.Time {
	if r.clock != nil {
		return r.clock()
	}
	return time.Now()
}

// whoami names this program for somebody whose rollout it is in the way of.
func whoami() string {
	name := "somebody"
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s, pid %d", name, host, os.Getpid())
}
