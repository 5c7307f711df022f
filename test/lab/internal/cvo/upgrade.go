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
	// A new operating system in the base configs gives every pool a new rendered config, which takes a reboot.
	for _, role := range openshift.Roles {
		repeat(ctx, func() bool {
			return api.Configs.SetSpec(ctx, "00-"+role, "osImageURL", openshift.NewRelease.OSImage) == nil
		})
	}
	repeat(ctx, func() bool {
		pool, err := api.Pools.Get(ctx, openshift.Master)
		if err != nil {
			return false // The master is rebooting.
		}
		u.tell(progress{stageMasters, degradation(pool)})
		rendered, err := api.Configs.Get(ctx, pool.Status.Configuration.Name)
		return err == nil && rendered.Spec.OSImageURL == openshift.NewRelease.OSImage
	})
	log.Print("version: the masters are upgraded")
	u.tell(progress{stage: stageDone})
}

func repeat(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && !done() {
		time.Sleep(pause)
	}
}

func degradation(pool mcfgv1.MachineConfigPool) error {
	if openshift.PoolIs(pool, mcfgv1.MachineConfigPoolDegraded) {
		return fmt.Errorf("pool %s is degraded", pool.Name)
	}
	return nil
}
