package cvo

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
)

// stage is what an upgrade is waiting on.
type stage int

const (
	stageNone stage = iota
	stageControlPlane
	stageMasters
	// stageDone says nothing of the workers, for which the real operator does not wait either.
	stageDone
)

func (s stage) String() string {
	if s < stageMasters {
		return "etcd, kube-apiserver"
	}
	return "machine-config"
}

type progress struct {
	stage stage
	// failure is why the stage is being tried again.
	failure error
}

// upgrade is the way to openshift.NewRelease. Once begun it is never given up, whatever becomes of the request.
type upgrade struct {
	mutex sync.Mutex
	now   progress
}

func (u *upgrade) look() progress {
	if u == nil {
		return progress{}
	}
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return u.now
}

func (u *upgrade) tell(now progress) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.now = now
}

func (u *upgrade) run(ctx context.Context, api openshift.Client, upgradeControlPlane func(context.Context) error) {
	u.tell(progress{stage: stageControlPlane})
	repeat(ctx, func() bool {
		err := upgradeControlPlane(ctx)
		if err != nil {
			log.Printf("version: %v", err)
			u.tell(progress{stageControlPlane, err})
		}
		return err == nil
	})
	u.tell(progress{stage: stageMasters})
	u.rebase(ctx, api, openshift.Master, func(pool mcfgv1.MachineConfigPool) string {
		return pool.Status.Configuration.Name
	})
	// Real workers start with the masters and, being more, end after them. The lab's are so quick that they have to
	// start late for that. Only their rendering is waited for, so that no pool is at rest on the old release.
	u.rebase(ctx, api, openshift.Worker, func(pool mcfgv1.MachineConfigPool) string {
		return pool.Spec.Configuration.Name
	})
	log.Print("version: complete, but for the workers")
	u.tell(progress{stage: stageDone})
}

// rebase puts the new operating system in a role's base config, which gives its pools a rendered config that takes a
// reboot. It returns when the config that awaited names has that system.
func (u *upgrade) rebase(
	ctx context.Context, api openshift.Client, role string, awaited func(mcfgv1.MachineConfigPool) string,
) {
	system := openshift.NewRelease.OSImage
	repeat(ctx, func() bool { return api.Configs.SetSpec(ctx, "00-"+role, "osImageURL", system) == nil })
	repeat(ctx, func() bool {
		pool, err := api.Pools.Get(ctx, role)
		if err != nil {
			return false // The master is rebooting.
		}
		u.tell(progress{stageMasters, degradation(pool)})
		rendered, err := api.Configs.Get(ctx, awaited(pool))
		return err == nil && rendered.Spec.OSImageURL == system
	})
}

func repeat(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && !done() {
		time.Sleep(pause / 4)
	}
}

func degradation(pool mcfgv1.MachineConfigPool) error {
	if openshift.PoolIs(pool, mcfgv1.MachineConfigPoolDegraded) {
		return fmt.Errorf("pool %s is degraded", pool.Name)
	}
	return nil
}
