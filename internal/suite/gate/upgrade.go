package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
)

const (
	// settleTimeout is how long the cluster gets to recover once the upgrade command has ended.
	settleTimeout = 5 * time.Minute
	// steadyFor is how long it must then stay well: a new kubelet may restart the API server just after it is Ready.
	steadyFor = 10 * time.Second
)

// Upgrade is the cluster after its upgrade under the old release's rules.
type Upgrade struct {
	*Release
	From, To string
	// Before is the nodes as they were.
	Before roster.Roster
}

// Upgraded upgrades the cluster under the firewall. It fails unless the cluster's version has changed.
func (r *Run) Upgraded(ctx context.Context) (*Upgrade, error) {
	return r.upgraded.get(ctx, NeedUpgrade, r.upgrade)
}

func (r *Run) upgrade(ctx context.Context) (*Upgrade, error) {
	f, err := r.Firewall(ctx)
	if err != nil {
		return nil, err
	}
	u := &Upgrade{Release: &Release{run: r, Artifacts: r.Current.Artifacts.AfterUpgrade()}}
	if u.From, err = r.version(ctx); err != nil {
		return nil, fmt.Errorf("before the upgrade: %w", err)
	}
	if u.Before, err = r.Nodes(ctx); err != nil {
		return nil, err
	}
	defer f.Disturb("the upgrade")
	if !r.UpgradeTo.Given() {
		err = r.Current.runCommand(ctx, "upgrade", r.UpgradeCommand)
	} else if err = r.Current.closeWorkload(ctx); err == nil {
		err = r.versions.Upgrade(ctx, r.UpgradeTo)
	}
	if err != nil {
		return nil, err
	}
	if err := f.awaitOperators(ctx); err != nil {
		return nil, fmt.Errorf("the upgrade did not finish: %w", err)
	}

	step := r.Progress.Start("waiting for the cluster to settle")
	if err := step.End(r.settle(ctx)); err != nil {
		return nil, fmt.Errorf("the API server did not come back after the upgrade: %w", err)
	}
	if u.To, err = r.version(ctx); err != nil {
		return nil, fmt.Errorf("the upgrade command must end only when it is done: %w", err)
	}
	// Two images can have one version, and ClusterVersion's history has shown that the image changed.
	if u.To == u.From && !r.UpgradeTo.Given() {
		return nil, fmt.Errorf("the upgrade command succeeded, but the cluster's version is still %s: "+
			"the command must upgrade this cluster, and end only when that is done", u.From)
	}
	return u, nil
}

func (r *Run) version(ctx context.Context) (string, error) {
	snapshot, err := r.surveyor.Snapshot(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the cluster's version: %w", err)
	}
	if snapshot.Profile.Upgrading {
		return "", fmt.Errorf("the cluster is still on its way to %s", snapshot.Profile.Release)
	}
	return snapshot.Profile.Release, nil
}

// settle waits for the API server to be ready and all nodes Ready, without a break. Nodes that are not Ready by the
// end are left for their spec to name.
func (r *Run) settle(ctx context.Context) error {
	err := kube.Steady(ctx, steadyFor, settleTimeout, func() error {
		if err := r.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		nodes, err := r.Nodes(ctx)
		for _, node := range nodes.Nodes {
			err = cmp.Or(err, node.Trouble)
		}
		return err
	})
	if errors.Is(err, roster.ErrNotReady) {
		return nil
	}
	return err
}
