package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/kube/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/mco"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
)

// The values of --persist-with.
const (
	Auto          = "auto"
	MachineConfig = "machineconfig"
	Systemd       = "systemd"
)

// ByPool reports whether the rules are to persist as MachineConfigs. pools is nil on a cluster without that operator.
func (in Intent) ByPool(profile cluster.Profile, pools *mco.Operator) (bool, error) {
	// A hosted cluster's pools are kept by its management cluster.
	possible := pools != nil && profile.ControlPlane != string(configv1.ExternalTopologyMode)
	switch {
	case !in.Persist, in.PersistWith == Systemd:
		return false, nil
	case in.PersistWith == MachineConfig && !possible:
		return false, errors.New("--persist-with machineconfig: this cluster has no MachineConfigPools")
	}
	// CRC is somebody's laptop, and its operator may be turned off.
	return possible && (in.PersistWith == MachineConfig || profile.Distribution == cluster.OpenShift), nil
}

// claimPools is Claim for the MachineConfigs, which also waits for any update that the pools are in.
func (r *Rollout) claimPools(ctx context.Context, mayReplace func(holder string) error) error {
	if r.Pools == nil {
		return nil
	}
	if err := r.Pools.Busy(ctx, r.Holder); err != nil {
		return err
	}
	holders, err := r.Pools.Holders(ctx)
	for name, holder := range holders {
		if err == nil && !r.borrows(holder) {
			if err = mayReplace(holder); err != nil {
				err = fmt.Errorf("MachineConfig %s: %w", name, err)
			}
		}
	}
	if err != nil || r.PoolRules == nil {
		return err
	}
	return r.Pools.Verify(ctx, nil)
}

// borrows reports whether the rollout takes the place of this holder's MachineConfigs only until it is removed.
func (r *Rollout) borrows(holder string) bool {
	return r.Temporary && r.PoolRules != nil && !strings.HasPrefix(holder, kube.SuitePrefix)
}

// Suspend takes the tables of borrowed MachineConfigs off the nodes, since probes must first be made without rules.
// Remove puts them back, and so does a reboot.
func (r *Rollout) Suspend(ctx context.Context, nodes []string) error {
	r.poolsTouched = true
	if err := r.Pools.Begin(ctx, r.Holder); err != nil {
		return err
	}
	return fanout.Each(ctx, nil, nodes, func(ctx context.Context, node string) error {
		return remote.Do(ctx, r.Agents.OnHost(node), wire.Suspend, wire.Nothing{})
	})
}

func (r *Rollout) persistByPool(ctx context.Context) error {
	if r.PoolRules == nil {
		return nil
	}
	r.poolsTouched = true
	return r.Pools.Apply(ctx, r.PoolRules, r.Holder)
}

// supersede ends what would bring back older rules. The new ones stay whatever becomes of this.
func (r *Rollout) supersede(ctx context.Context) (err error) {
	switch {
	case r.Temporary:
	case r.PoolRules != nil:
		err = r.Pools.Commit(ctx, r.PoolRules)
	case !r.Partial:
		err = Withdraw(ctx, r.Pools, r.Agents, r.Progress, kube.PluginPrefix, r.Holder, func() error { return nil })
	}
	if err != nil {
		return fmt.Errorf("the new rules are in force, but the MachineConfigs of older ones may be left: %w", err)
	}
	return nil
}

// withdraw is Withdraw for the rollout's own MachineConfigs.
func (r *Rollout) withdraw(ctx context.Context, tables func() error) error {
	if !r.poolsTouched {
		return tables()
	}
	return Withdraw(ctx, r.Pools, r.Agents, r.Progress, r.Holder, r.Holder, tables)
}

// Withdraw takes away the MachineConfigs of all holders whose names start with prefix, on behalf of the holder by.
// In any case it calls tables, which deals with the tables on the nodes. pools may be nil.
func Withdraw(
	ctx context.Context, pools *mco.Operator, agents *remote.Agents, report *progress.Reporter, prefix, by string,
	tables func() error,
) error {
	if pools == nil {
		return tables()
	}
	onAll := func(doing string, do func(context.Context, *remote.Agent) error) error {
		nodes, err := roster.List(ctx, pools.Client)
		if err != nil {
			return err
		}
		step, deadline := report.Start(doing), time.Now().Add(kube.Patience)
		return step.End(fanout.Each(ctx, step, nodes.Names(), func(ctx context.Context, node string) error {
			return persevere(ctx, deadline, func() error { return do(ctx, agents.OnHost(node)) })
		}))
	}
	// The policy None is not enough where something, such as GitOps, keeps putting other entries back.
	muzzle := func() {
		err := onAll("making "+wire.PoolUnit+" harmless", func(ctx context.Context, agent *remote.Agent) error {
			return remote.Do(ctx, agent, wire.Muzzle, wire.Nothing{})
		})
		if err != nil {
			report.Warn("only the node disruption policy keeps " + wire.PoolUnit + " from flushing on " + err.Error())
		}
	}
	called := false
	err := pools.Withdraw(ctx, prefix, by, muzzle, func() error {
		called = true
		err := onAll("handing "+wire.PoolUnit+" back", func(ctx context.Context, agent *remote.Agent) error {
			warning, err := remote.Call(ctx, agent, wire.HandBack, prefix)
			if warning != "" {
				report.Warn("node " + agent.Node + ": " + warning)
			}
			return err
		})
		return errors.Join(err, tables())
	})
	if !called {
		return errors.Join(err, tables())
	}
	return err
}

// withLateNodes adds those that have joined since the trial, and got the rules from their pool.
func (r *Rollout) withLateNodes(ctx context.Context, nodes []string) ([]string, error) {
	if !r.poolsTouched {
		return nodes, nil
	}
	now, err := roster.List(ctx, r.Pools.Client)
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(nodes, now.Names())))), err
}
