package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/drops"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/probe"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/traffic"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/trial"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/cvo"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Firewall is the rules in force on the cluster.
type Firewall struct {
	// Survey is the cluster from which the rules were made, and Before its nodes' tables just before them.
	Survey *judge.Survey
	Before map[string]wire.State

	Plan    *rollout.Plan
	Rollout *rollout.Rollout
	Prober  *probe.Prober
	// Watch and Observer are nil until every node has confirmed the rules.
	Watch    *drops.Watch
	Observer *traffic.Observer

	run *Run
	// members is the nodes just before they had the rules, and rolledOut just after.
	members, rolledOut roster.Roster
	health             cvo.Health
	disturbed          cvo.Disturbance
	// ports is those of the e2e pods, and late those of the pods that --guard-nat must close.
	ports, late probe.PodPorts
}

// Firewall applies the current release's rules to every node.
func (r *Run) Firewall(ctx context.Context) (*Firewall, error) {
	return r.firewall.get(ctx, NeedFirewall, func(ctx context.Context) (*Firewall, error) {
		f := &Firewall{run: r}
		for _, step := range []func(context.Context) error{f.decide, f.render, f.claimNodes, f.apply} {
			if err := step(ctx); err != nil {
				return nil, fmt.Errorf("the firewall was not applied: %w", r.Current.Artifacts.Propose(err))
			}
		}
		return f, nil
	})
}

// PoolKey spells a group's name as it stands in the name of an environment variable.
func PoolKey(group string) string {
	return strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(group))
}

// decide works out what the rules open.
func (f *Firewall) decide(ctx context.Context) (err error) {
	r := f.run
	if f.Survey, err = r.Current.Survey(ctx); err != nil {
		return err
	}
	if f.members, err = r.Nodes(ctx); err != nil {
		return err
	}
	if f.Plan, err = r.For(f.Survey); err != nil {
		return err
	}
	forTests := r.TestPorts
	for pool, extra := range r.ExtraRules {
		forTests = forTests.Union(extra.Ports())
		if !slices.ContainsFunc(f.Survey.Groups, func(g derive.Group) bool { return PoolKey(g.Name) == pool }) {
			r.Progress.Warn("EXTRA_NFTABLES_" + pool + "_FILE is for no group of this cluster")
		}
	}
	f.Plan.Warnings = slices.Concat(f.Plan.Warnings, f.Plan.Doubts(), f.Survey.HiddenBy(forTests))
	reserved := forTests.Union(f.Plan.Ahead)
	if f.ports, f.late, err = probe.SparePodPorts(f.Survey, reserved, r.Rules.GuardNAT); err != nil {
		return err
	}
	f.Prober = &probe.Prober{
		Agents: r.agents, Progress: r.Progress, Survey: f.Survey, Rules: f.Plan.Rules, Cut: f.Plan.Cut, Reserved: reserved,
		OwnDrop: f.ownDrop,
	}
	return f.Plan.Refuse()
}

func (f *Firewall) render(context.Context) (err error) {
	r := f.run
	f.Rollout = &rollout.Rollout{
		Agents: r.agents, Progress: r.Progress, Holder: r.Namespace(), ConfirmWithin: r.ConfirmWithin, Persist: r.Persist,
		Pools: r.Pools, Temporary: true, ControlPlane: f.members.ControlPlane(),
	}
	testPorts := r.TestPorts
	if r.Rules.GuardNAT {
		testPorts = testPorts.Union(f.ports.Matrix())
	}
	forTests := func(group string) string { return rollout.TestPorts(testPorts) + r.ExtraRules[PoolKey(group)].Lines() }
	f.Rollout.Rules, err = f.Plan.Render(f.members.Names(), r.Namespace(), forTests)
	if err == nil && r.ByPool {
		f.Rollout.PoolRules, err = f.Plan.RenderPools(r.Namespace(), forTests)
	}
	return errors.Join(err, r.Current.Artifacts.SaveApplied(f.Survey, f.Rollout.Rules))
}

func (f *Firewall) apply(ctx context.Context) (err error) {
	r := f.run
	if err := f.Prober.TakeBaseline(ctx, f.members); err != nil {
		return err
	}
	r.touched = f
	if err := (trial.Trial{Plan: f.Plan, Rollout: f.Rollout, Prober: f.Prober, Reader: r.sockets}).Run(ctx); err != nil {
		return err
	}
	f.Disturb("the rollout")
	if f.rolledOut, err = r.Nodes(ctx); err != nil {
		return err
	}
	f.Observer, err = traffic.Start(ctx, r.agents, r.Progress, r.Namespace(), f.members.Names(), nftable.ObserverTimeout)
	if err != nil {
		return err
	}
	f.Watch = drops.Start(ctx, r.agents, r.sockets, f.members.Names())
	return nil
}

// Referees tell what each member needed. What --cut-undecided closed counts, so that the run shows what that breaks.
func (f *Firewall) Referees() map[string]drops.Referee {
	return drops.InsideReferees(f.Survey, f.members.Names(), f.Survey.Decide(f.Plan.Asked, f.Plan.Rules))
}

// OpenForTests returns the ports that are open only while the run lasts.
func (f *Firewall) OpenForTests() matrix.Matrix {
	open := f.run.TestPorts
	for _, group := range f.Survey.Groups {
		open = open.Union(f.run.ExtraRules[PoolKey(group.Name)].Ports().For(group.Name))
	}
	return open
}
