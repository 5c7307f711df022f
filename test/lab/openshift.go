//go:build linux

package lab

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cluster"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cvo"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/fetch"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/mco"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

const (
	// operatorsRole is the argv[0] of the process that runs the stand-ins.
	operatorsRole = "commatrix-lab-operators"
	rebootPause   = 250 * time.Millisecond
)

func (c Config) release() openshift.Release {
	if c.Version == NewVersion {
		return openshift.NewRelease
	}
	return openshift.OldRelease
}

func (l *Lab) openShiftSupplyStep(have *supplies) progress.Step {
	return progress.Step{Name: "Gathering OpenShift's CRDs and the next release", Run: func(ctx context.Context) error {
		cache, err := l.programs()
		if err != nil {
			return err
		}
		if have.crds, err = openshift.ReadCRDs(ctx); err != nil {
			return err
		}
		// The stand-ins have none of the user's environment, so they could not download it.
		_, err = cache.Get(ctx, fetch.Kubernetes(NewVersion))
		return err
	}}
}

func openShiftSteps(s state, have supplies) (start, await []progress.Step) {
	start = []progress.Step{
		{Name: "Installing OpenShift's API", Run: func(ctx context.Context) error {
			return openshift.Install(ctx, s.cluster(), have.crds, s.Config.release())
		}},
		{Name: "Starting the stand-in operators", Run: func(ctx context.Context) error {
			// They stay in the machine's namespaces, from where they can boot nodes, and use the relay as any client does.
			return sandbox.Start(ctx, s.operators(), sandbox.Launch[state]{Role: operatorsRole, Config: s})
		}},
	}
	await = []progress.Step{{Name: "Waiting for the pools and operators", Run: func(ctx context.Context) error {
		return openshift.Await(ctx, s.cluster())
	}}}
	return start, await
}

// serveOperators is the process that openShiftSteps launches. It runs until down kills it.
func serveOperators(ctx context.Context) error {
	return sandbox.Serve(func(s state, ready func()) error {
		log.SetFlags(log.LstdFlags | log.Lmicroseconds | log.LUTC)
		if err := os.Setenv("PATH", system.Path); err != nil {
			return err
		}
		c := s.cluster()
		kube, err := c.API()
		if err != nil {
			return err
		}
		api := openshift.NewClient(kube)
		ready()

		var loops sync.WaitGroup
		machines := map[string]mco.Machine{}
		for _, n := range c.Nodes {
			machines[n.Name] = machine{cluster.Machine{Node: n, Cluster: c}}
			loops.Go(func() { poll.Forever(ctx, n.Name, rebootPause, n.ObeyReboot) })
		}
		loops.Go(func() { api.AllocateUIDs(ctx) })
		loops.Go(func() { mco.Run(ctx, api, machines) })
		loops.Go(func() { cvo.Run(ctx, api, s.Config.release(), s.upgradeControlPlane) })
		loops.Wait()
		return nil
	})
}

func (s state) upgradeControlPlane(ctx context.Context) error {
	programs, err := s.prepareUpgrade(ctx, progress.New(os.Stderr))
	if err != nil {
		return err
	}
	return s.cluster().UpgradeControlPlane(ctx, NewVersion, programs)
}

// machine is a node whose operating system image is a version of kubelet.
type machine struct{ cluster.Machine }

func (m machine) StageOS(ctx context.Context, image string) error {
	if image != openshift.NewRelease.OSImage {
		return fmt.Errorf("failed to update OS to %s: the lab can only go to %s", image, openshift.NewRelease.OSImage)
	}
	programs, err := fetch.Cache{Dir: m.Programs, Announce: func(s string) { log.Print(s) }}.
		Get(ctx, fetch.Kubernetes(NewVersion))
	if err != nil {
		return err
	}
	return m.StageKubelet(ctx, NewVersion, programs)
}
