package mco

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

const (
	retryPause = 2 * time.Second
	// reportTimeout is how long an outage of the API server may last before a finished update is begun again.
	reportTimeout = 5 * time.Minute
)

// Machine is a node that the operator maintains.
type Machine interface {
	// Hold keeps others from rebooting the node.
	Hold(ctx context.Context) (release func(), err error)
	InRoot(use func(*os.Root) error) error
	Run(ctx context.Context, args ...string) ([]byte, error)
	Drain(ctx context.Context) error
	Uncordon(ctx context.Context) error
	// StageOS makes the node run another operating system image from its next boot.
	StageOS(ctx context.Context, image string) error
	// Reboot returns when the node is Ready again.
	Reboot(ctx context.Context) error
}

// daemon brings one node to its desired config. Unlike the real one it runs outside the node, and outlives a reboot.
type daemon struct {
	api     openshift.Client
	name    string
	machine Machine
	wake    chan struct{}
	// cordoned and mustReboot are what an update that failed half-way leaves to the next attempt.
	cordoned, mustReboot bool
}

// nudge has the daemon look at its node, unless it is at work.
func (d *daemon) nudge() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *daemon) run(ctx context.Context) {
	poll.Forever(ctx, d.name, 0, func(ctx context.Context) error {
		select {
		case <-d.wake:
		case <-ctx.Done():
			return nil
		}
		err := d.sync(ctx)
		if err != nil {
			time.Sleep(retryPause)
		}
		return err
	})
}

func (d *daemon) sync(ctx context.Context) error {
	node, err := d.api.CoreV1().Nodes().Get(ctx, d.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	m := member{*node}
	if m.done() {
		return nil
	}
	desired, err := d.api.Configs.Get(ctx, m.desired())
	if apierrors.IsNotFound(err) {
		// Its pool was deleted meanwhile. Only a failing node is given another config before it is done.
		return d.fail(ctx, err)
	}
	if err != nil {
		return err
	}
	settings, err := d.api.Configurations.Get(ctx, policyName)
	if err != nil {
		return err
	}
	// A retry leaves the node Degraded until it has succeeded.
	progress := func(state string) error {
		if m.failing() {
			return nil
		}
		return d.report(ctx, map[string]string{stateKey: state})
	}
	if err := progress(stateWorking); err != nil {
		return err
	}
	err = d.update(ctx, desired, settings.Status.NodeDisruptionPolicyStatus.ClusterPolicies)
	if err == nil {
		err = d.finish(ctx, progress)
	}
	if err != nil {
		return d.fail(ctx, err)
	}
	log.Printf("%s: is at %s", d.name, desired.Name)
	return d.report(ctx, map[string]string{currentConfig: desired.Name, stateKey: stateDone, reasonKey: ""})
}

func (d *daemon) finish(ctx context.Context, progress func(state string) error) error {
	if d.mustReboot {
		log.Printf("%s: rebooting", d.name)
		if err := progress(stateRebooting); err != nil {
			return err
		}
		if err := d.machine.Reboot(ctx); err != nil {
			return err
		}
		d.mustReboot = false
	}
	if d.cordoned {
		if err := d.machine.Uncordon(ctx); err != nil {
			return err
		}
		d.cordoned = false
	}
	return nil
}

func (d *daemon) fail(ctx context.Context, cause error) error {
	state := stateDegraded
	if errors.Is(cause, errUnreconcilable) {
		state = stateUnreconcilable
	}
	return errors.Join(cause, d.report(ctx, map[string]string{stateKey: state, reasonKey: cause.Error()}))
}

func (d *daemon) report(ctx context.Context, values map[string]string) error {
	return poll.Until(ctx, reportTimeout, func(ctx context.Context) error { return annotate(ctx, d.api, d.name, values) })
}
