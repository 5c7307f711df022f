package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/cvo"
	"github.com/commatrix-tests/commatrix-tests/internal/openshift/mco"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

// HasOperators reports whether the cluster has ClusterOperators.
func (r *Run) HasOperators() bool { return r.versions != nil }

// HasPools reports whether the cluster has MachineConfigPools.
func (r *Run) HasPools() bool { return r.Pools != nil }

func (r *Run) hosted() bool { return r.Profile.ControlPlane == string(configv1.ExternalTopologyMode) }

func (r *Run) hasOwnPools() bool { return r.HasPools() && !r.hosted() }

func (r *Run) findOperators(ctx context.Context) (err error) {
	if r.Pools, err = mco.Find(ctx, r.Client, r.Progress, r.StallAfter); err == nil {
		r.versions, err = cvo.Find(ctx, r.Client, r.Progress, r.StallAfter)
	}
	return err
}

// preflightOpenShift is the part of Preflight that is for OpenShift's operators. It sets ByPool, and completes
// UpgradeTo.
func (r *Run) preflightOpenShift(ctx context.Context, groups []derive.Group) (err error) {
	if err := r.findOperators(ctx); err != nil {
		return err
	}
	if r.ByPool, err = r.Intent.ByPool(r.Profile, r.Pools); err == nil && r.ByPool {
		err = r.Pools.Check(ctx, groups)
	} else if err == nil && r.hasOwnPools() && (r.UpgradeTo.Given() || r.UpgradeCommand != "") {
		err = r.Pools.CheckPools(ctx) // or the upgrade could never finish
	}
	if err == nil && r.versions != nil {
		err = r.Client.Require(ctx, cvo.HealthPermission)
	}
	if err != nil || !r.UpgradeTo.Given() {
		return err
	}
	if r.versions == nil || r.hosted() {
		return errors.New("this cluster is not upgraded through its own ClusterVersion: use --upgrade-command")
	}
	if err := r.Client.Require(ctx, cvo.UpgradePermission); err != nil {
		return err
	}
	if r.UpgradeTo, err = r.versions.Resolve(ctx, r.UpgradeTo); err != nil {
		return fmt.Errorf("the upgrade cannot start: %w", err)
	}
	if r.ForRelease == "" {
		r.lookAhead()
	}
	return nil
}

// lookAhead takes --for-release from the upgrade's target. Nobody asked for that, so it cannot stop the run.
func (r *Run) lookAhead() {
	release := r.UpgradeTo.Release()
	err := errors.New("its release is not known: name it with --for-release")
	if release != "" {
		_, err = r.Documents.AddedBy(release, r.Profile)
	}
	if err != nil {
		r.Progress.Warn(fmt.Sprintf("the rules open no port that %s adds: %v", r.UpgradeTo, err))
		return
	}
	r.ForRelease = release
}

// awaitOperators follows an upgrade: its history is complete before the workers are.
func (f *Firewall) awaitOperators(ctx context.Context) error {
	r := f.run
	if r.hasOwnPools() {
		if err := r.Pools.Verify(ctx, nil); err != nil {
			return err
		}
	}
	if r.versions == nil {
		return nil
	}
	return r.versions.Settle(ctx, f.health)
}

// OperatorsHealthy checks that no ClusterOperator has fallen ill since just before the rules.
func (f *Firewall) OperatorsHealthy(ctx context.Context) (finding.Verdict, error) {
	return f.run.versions.StillHealthy(ctx, f.health, f.disturbed)
}

// Disturb notes the end of something that makes components open new connections under the rules.
func (f *Firewall) Disturb(what string) { f.disturbed = cvo.Disturbance{What: what, Ended: time.Now()} }
