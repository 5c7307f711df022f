//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/progress"
)

// NodeStatus is one node as the machine and the API server see it.
type NodeStatus struct {
	Name      string
	Addresses []string
	// Version is kubelet's, or empty if that is unknown.
	Version string
	// Problem is why the node is not Ready, or nil.
	Problem error
}

// Status looks at each node once. The error is ErrDown if there is no lab, or only part of one.
func (l *Lab) Status(ctx context.Context) ([]NodeStatus, error) {
	s, err := l.loadReady()
	if err != nil {
		return nil, err
	}
	c := s.cluster()
	var nodes []NodeStatus
	for _, n := range c.Nodes {
		seen := c.State(ctx, n)
		nodes = append(nodes, NodeStatus{n.Name, c.Plan.Addresses(n.Host), seen.Version, seen.Problem})
	}
	return nodes, nil
}

// Reboot cuts a node's power, boots it from the same disk, and waits until it is Ready.
func (l *Lab) Reboot(ctx context.Context, name string) error {
	s, err := l.loadReady()
	if err != nil {
		return err
	}
	n, err := s.node(name)
	if err != nil {
		return err
	}
	unlock, err := l.lock(ctx, unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	err = l.log.Run(ctx,
		progress.Step{Name: "Cutting the power of " + name + " and booting it", Run: n.PowerCycle},
		progress.Step{Name: "Waiting for kubelet", Run: func(ctx context.Context) error {
			return s.cluster().AwaitNode(ctx, n, "")
		}},
	)
	if err != nil {
		return err
	}
	l.log.Say(name + " is Ready")
	return nil
}

// Upgrade takes the cluster to NewVersion. If it fails, the lab stays up as it then is.
func (l *Lab) Upgrade(ctx context.Context) error {
	s, err := l.loadReady()
	if err != nil {
		return err
	}
	if s.Config.Flavour == OpenShift {
		return errors.New("this flavour is upgraded as OpenShift is: set spec.desiredUpdate of the ClusterVersion")
	}
	if s.Config.Version == NewVersion {
		return fmt.Errorf("the lab already runs %s, its newest version", NewVersion)
	}
	unlock, err := l.lock(ctx, unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()

	programs, err := s.prepareUpgrade(ctx, l.log)
	if err != nil {
		return err
	}
	c := s.cluster()
	err = l.log.Run(ctx, slices.Concat(
		c.UpgradeSteps(NewVersion, programs),
		[]progress.Step{{Name: "Waiting for kube-proxy and cluster DNS", Run: c.AwaitSystem}},
	)...)
	if err != nil {
		return err
	}
	s.Config.Version = NewVersion
	if err := s.save(); err != nil {
		return err
	}
	l.log.Say("The cluster runs " + NewVersion)
	return nil
}

// prepareUpgrade gives the nodes the images of NewVersion, and returns the cache's directory of its programs.
func (s state) prepareUpgrade(ctx context.Context, log *progress.Log) (string, error) {
	// The nodes see only the cache that they were booted with.
	booted := Lab{stateDir: s.Dir, cacheDir: filepath.Dir(s.Programs), log: log}
	have := supplies{version: NewVersion}
	err := log.Run(ctx, append(booted.supplySteps(&have),
		progress.Step{Name: "Importing images", Run: func(ctx context.Context) error {
			return importImages(ctx, s.cluster(), have.proxyImages, have.componentImages)
		}})...)
	return have.kubernetes, err
}
