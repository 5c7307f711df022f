// Package mco is a stand-in for OpenShift's Machine Config Operator. It renders pools, rolls their configuration out
// to the lab's nodes and honours the node disruption policy, with the habits that make the real one hard to wait for.
//
// It follows the API's documentation. Its delays are invented, and its messages only resemble the real ones:
//   - A pool is rendered about 2 s after a change, and until then Updated=True describes the old configuration. The
//     policy reaches the status, which nodes obey, after about 1 s.
//   - One node of each pool is updated at a time, whatever maxUnavailable says. A node that is cordoned, not Ready or
//     degraded holds up its pool.
//   - An edited file is noticed only at an update. A failed update puts the old files back, degrades the node and is
//     tried again every 2 s.
//   - The actions of changed files run before those of changed units, also on removal. A change without an entry means
//     a drain and a reboot.
//   - Users, kernel arguments and extensions cause their action, but are not applied. Directories, links and remote
//     contents are Unreconcilable.
package mco

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

const (
	pause = 250 * time.Millisecond
	// renderDelay is how long a pool goes on describing the old configuration after a change.
	renderDelay = 2 * time.Second
	policyDelay = time.Second
	// policyName is the one MachineConfiguration.
	policyName = "cluster"
)

type operator struct {
	api     openshift.Client
	daemons map[string]*daemon
	// renders is what is known of each pool's rendering.
	renders map[types.UID]*rendering
}

type rendering struct {
	// due is when a change that has been noticed will be rendered, or zero.
	due     time.Time
	failure error
}

// Run is the operator, for machines by the names of their nodes. It returns when ctx ends.
func Run(ctx context.Context, api openshift.Client, machines map[string]Machine) {
	o := operator{api: api, daemons: map[string]*daemon{}, renders: map[types.UID]*rendering{}}
	var loops sync.WaitGroup
	for name, machine := range machines {
		d := &daemon{api: api, name: name, machine: machine, wake: make(chan struct{})}
		o.daemons[name] = d
		loops.Go(func() { d.run(ctx) })
	}
	loops.Go(func() { poll.Forever(ctx, "policy", pause, o.syncPolicy) })
	poll.Forever(ctx, "pools", pause, o.syncPools)
	loops.Wait()
}

func (o operator) syncPolicy(ctx context.Context) error {
	object, err := o.api.Configurations.Get(ctx, policyName)
	if err != nil || object.Status.ObservedGeneration == object.Generation {
		return err
	}
	time.Sleep(policyDelay)
	object.Status.ObservedGeneration = object.Generation
	object.Status.NodeDisruptionPolicyStatus.ClusterPolicies = withDefaults(object.Spec.NodeDisruptionPolicy)
	log.Printf("policy: generation %d takes effect", object.Generation)
	return o.api.Configurations.SetStatus(ctx, policyName, object.Status)
}

func (o operator) syncPools(ctx context.Context) error {
	pools, err := o.api.Pools.List(ctx)
	if err != nil {
		return err
	}
	configs, err := o.api.Configs.List(ctx)
	if err != nil {
		return err
	}
	nodes, err := o.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	members, err := membership(pools, nodes.Items)
	errs := []error{err}
	for _, pool := range pools {
		if err := errors.Join(o.syncRendering(ctx, pool, configs), o.syncNodes(ctx, pool, members[pool.Name])); err != nil {
			errs = append(errs, fmt.Errorf("pool %s: %w", pool.Name, err))
		}
	}
	for _, node := range nodes.Items {
		if d, ok := o.daemons[node.Name]; ok && !(member{node}).done() {
			d.nudge()
		}
	}
	return errors.Join(errs...)
}

func (o operator) syncRendering(
	ctx context.Context, pool mcfgv1.MachineConfigPool, configs []mcfgv1.MachineConfig,
) error {
	if o.renders[pool.UID] == nil {
		o.renders[pool.UID] = &rendering{}
	}
	state := o.renders[pool.UID]
	rendered, target, failure := render(pool, configs)
	// A pool that is made again under its old name may lose its rendered config with its predecessor.
	exists := slices.ContainsFunc(configs, func(c mcfgv1.MachineConfig) bool { return c.Name == target.Name })
	if failure == nil && exists && equality.Semantic.DeepEqual(target, pool.Spec.Configuration) {
		*state = rendering{}
		return nil
	}
	if state.due.IsZero() {
		state.due = time.Now().Add(renderDelay)
	}
	if time.Now().Before(state.due) {
		return state.failure
	}
	if *state = (rendering{failure: failure}); failure != nil {
		return failure
	}
	if err := o.api.Configs.Create(ctx, rendered); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	log.Printf("pool %s: rendered %s", pool.Name, rendered.Name)
	return o.api.Pools.SetSpec(ctx, pool.Name, "configuration", target)
}

func (o operator) syncNodes(ctx context.Context, pool mcfgv1.MachineConfigPool, members []member) error {
	status := poolStatus(pool, members, o.renders[pool.UID].failure)
	if !equality.Semantic.DeepEqual(status, pool.Status) {
		if err := o.api.Pools.SetStatus(ctx, pool.Name, status); err != nil {
			return err
		}
	}
	name, ok := nextNode(pool, members)
	if !ok {
		return nil
	}
	err := annotate(ctx, o.api, name, map[string]string{desiredConfig: pool.Spec.Configuration.Name})
	if d, ok := o.daemons[name]; ok {
		d.nudge()
	}
	return err
}

func annotate(ctx context.Context, api openshift.Client, node string, values map[string]string) error {
	_, err := api.CoreV1().Nodes().
		Patch(ctx, node, types.MergePatchType, openshift.Annotations(values), metav1.PatchOptions{})
	return err
}
