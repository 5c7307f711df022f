package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/kube/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/node/debugpod"
)

// claimNodes makes sure that no node has the table, since probes must first be made without it. Rules that an earlier
// run was told to keep are taken away, and those of a MachineConfig of our name are suspended.
func (f *Firewall) claimNodes(ctx context.Context) error {
	r := f.run
	if r.ByPool { // again, as validation may have taken a while
		if err := r.Pools.Check(ctx, f.Survey.Groups); err != nil {
			return err
		}
	}
	holders, kept, err := f.claim(ctx)
	if err == nil {
		err = f.Rollout.Check(ctx)
	}
	for _, holder := range kept {
		if err == nil {
			r.Progress.Warn("the rules that the earlier run " + holder + " left are replaced")
			err = r.removeRulesOf(ctx, holder, f.members.Names())
		}
	}
	if err == nil && len(kept) > 0 {
		holders, _, err = f.claim(ctx)
	}
	if err == nil && r.versions != nil {
		f.health, err = r.versions.Health(ctx)
	}
	if err == nil {
		err = f.suspend(ctx, holders)
	}
	if err != nil {
		return err
	}
	var failed fanout.Errors
	f.Before, failed = rollout.Inspect(ctx, r.agents, f.members.Names())
	return failed.Err()
}

// claim returns whose table each node has, and the runs that have ended and left rules.
func (f *Firewall) claim(ctx context.Context) (holders map[string]string, kept []string, _ error) {
	runs, err := debugpod.Namespaces(ctx, f.run.Client, kube.SuitePrefix)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	holders, err = f.Rollout.Claim(ctx, func(holder string) error {
		switch {
		case !strings.HasPrefix(holder, kube.SuitePrefix):
			return fmt.Errorf("it has %s: remove that firewall first, or run only --suite validation", rollout.Whose(holder))
		case slices.Contains(runs, holder):
			return fmt.Errorf("the rules of the run %s are in force: wait for it to end or, if it was killed, "+
				"run \"commatrix-tests cleanup\"", holder)
		}
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(kept, holder) {
			kept = append(kept, holder)
		}
		return nil
	})
	return holders, kept, err
}

func (f *Firewall) suspend(ctx context.Context, holders map[string]string) error {
	nodes := slices.DeleteFunc(f.members.Names(), func(node string) bool { return holders[node] == "" })
	if len(nodes) == 0 {
		return nil
	}
	if !f.run.ByPool {
		return fmt.Errorf("other rules were loaded on %s just now, by another run or rollout: wait for it to end, "+
			`and see "oc commatrix firewall status"`, fanout.Name(nodes))
	}
	f.run.Progress.Warn("the firewall of " + fanout.Name(nodes) + " gives way to the run's, and is restored at its end")
	f.run.touched = f
	if err := f.Rollout.Suspend(ctx, nodes); err != nil {
		return err
	}
	_, _, err := f.claim(ctx)
	return err
}
