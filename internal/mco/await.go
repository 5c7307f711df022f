package mco

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
)

const (
	pollInterval = time.Second
	// rebootFactor stretches the patience for a node that is drained and rebooted.
	rebootFactor = 3
	// degradedShare is the part of the patience that a degraded pool gets: the operator retries, and often succeeds.
	degradedShare = 4

	nodePrefix = "machineconfiguration.openshift.io/"
)

// goal says what a pool's target lacks, given the rules in it, and whether the pool is waited for at all.
type goal func(pool *mcfgv1.MachineConfigPool, rendered string) (lacks string, concerned bool)

// sighting is the pools that have not reached a goal, at one moment.
type sighting struct {
	// counts changes only with progress, whereas messages may change with every retry.
	counts   []string
	reasons  []error
	degraded bool
	paused   error
}

// await waits for an end state. It never looks for the rollout itself, which may begin late, or end between two polls.
func (o *Operator) await(ctx context.Context, doing string, wanted goal, patience time.Duration) error {
	step, rendered := o.progress.Start(doing), map[string]string{}
	var last sighting
	for moved, well := time.Now(), time.Now(); ; {
		seen, err := o.look(ctx, wanted, rendered)
		switch {
		case err != nil: // a single node's API server is away for as long as that node reboots
			seen = last
		case len(seen.reasons) == 0, seen.paused != nil:
			return step.End(seen.paused)
		case !slices.Equal(seen.counts, last.counts):
			o.progress.Printf("    %s", strings.Join(seen.counts, "; "))
			moved = time.Now()
		}
		if last = seen; !seen.degraded {
			well = time.Now()
		}
		why := errors.Join(errors.Join(seen.reasons...), err)
		switch {
		case time.Since(well) > patience/degradedShare:
			return step.End(fmt.Errorf("a pool has been degraded for %s:\n%w", patience/degradedShare, why))
		case time.Since(moved) > patience:
			return step.End(fmt.Errorf("the pools have made no progress for %s (see --stall-after):\n%w", patience, why))
		}
		if err := kube.Sleep(ctx, pollInterval); err != nil {
			return step.End(err)
		}
	}
}

// look reads the pools once. rendered remembers the rules of each rendered MachineConfig, which never changes.
func (o *Operator) look(ctx context.Context, wanted goal, rendered map[string]string) (s sighting, _ error) {
	pools, err := o.pools.List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, err
	}
	// The API server's cache will do: the pools' own counts must agree too.
	nodes, err := o.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return s, err
	}
	for i := range pools.Items {
		pool := &pools.Items[i]
		target := pool.Spec.Configuration.Name
		if _, known := rendered[target]; !known && target != "" {
			rules, err := o.rulesIn(ctx, target)
			if err != nil {
				return s, fmt.Errorf("MachineConfig %s: %w", target, err)
			}
			rendered[target] = rules
		}
		if lacks, concerned := wanted(pool, rendered[target]); concerned {
			s.add(pool, lacks, nodes.Items)
		}
	}
	return s, nil
}

func (s *sighting) add(pool *mcfgv1.MachineConfigPool, lacks string, nodes []corev1.Node) {
	status, degraded := pool.Status, degradation(pool)
	behind := laggards(pool, nodes)
	if lacks == "" && len(behind) == 0 && degraded == "" && updated(pool) {
		return
	}
	count := fmt.Sprintf("pool %s: %d/%d nodes updated", pool.Name, status.UpdatedMachineCount, status.MachineCount)
	if lacks != "" {
		count = fmt.Sprintf("pool %s: %s", pool.Name, lacks)
	}
	lines := append([]string{count}, behind...)
	if degraded != "" {
		lines, s.degraded = append(lines, "the operator says: "+degraded), true
	}
	if pool.Spec.Paused {
		s.paused = errors.Join(s.paused, errPaused(pool))
	}
	s.counts, s.reasons = append(s.counts, count), append(s.reasons, errors.New(strings.Join(lines, "\n  ")))
}

// updated reports whether a pool's status is of its present target, and says that every node has that.
func updated(pool *mcfgv1.MachineConfigPool) bool {
	s := pool.Status
	_, isUpdated := condition(pool, mcfgv1.MachineConfigPoolUpdated)
	_, isUpdating := condition(pool, mcfgv1.MachineConfigPoolUpdating)
	return s.ObservedGeneration == pool.Generation && s.Configuration.Name == pool.Spec.Configuration.Name &&
		s.UpdatedMachineCount == s.MachineCount && s.ReadyMachineCount == s.MachineCount &&
		s.UnavailableMachineCount == 0 && isUpdated && !isUpdating
}

// degradation returns the operator's words on a degraded pool, or "".
func degradation(pool *mcfgv1.MachineConfigPool) string {
	var messages []string
	degraded := pool.Status.DegradedMachineCount > 0
	for _, kind := range []mcfgv1.MachineConfigPoolConditionType{
		mcfgv1.MachineConfigPoolNodeDegraded, mcfgv1.MachineConfigPoolRenderDegraded, mcfgv1.MachineConfigPoolDegraded,
	} {
		message, holds := condition(pool, kind)
		if degraded = degraded || holds; holds && message != "" && !slices.Contains(messages, message) {
			messages = append(messages, message)
		}
	}
	if degraded && len(messages) == 0 {
		return "no reason is given"
	}
	return strings.Join(messages, "; ")
}

// condition returns the message of a condition, and whether that is true.
func condition(pool *mcfgv1.MachineConfigPool, kind mcfgv1.MachineConfigPoolConditionType) (string, bool) {
	for _, c := range pool.Status.Conditions {
		if c.Type == kind {
			return c.Message, c.Status == corev1.ConditionTrue
		}
	}
	return "", false
}

// laggards describes the pool's nodes that are not done with its target. Those that merely wait their turn come last.
func laggards(pool *mcfgv1.MachineConfigPool, nodes []corev1.Node) []string {
	var lines, waiting []string
	target := pool.Spec.Configuration.Name
	for i := range nodes {
		node := &nodes[i]
		note := func(key string) string { return node.Annotations[nodePrefix+key] }
		switch desired, trouble := note("desiredConfig"), roster.Trouble(node); {
		case desired == "" || desired != target && desired != pool.Status.Configuration.Name:
		case trouble != nil:
			lines = append(lines, fmt.Sprintf("node %s: %v", node.Name, trouble))
		case note("state") != "Done" || note("currentConfig") != desired:
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("node %s is %s on its way to %s: %s",
				node.Name, note("state"), desired, note("reason")), ": "))
		case node.Spec.Unschedulable:
			lines = append(lines, "node "+node.Name+" is cordoned, which the operator counts as unavailable")
		case desired != target:
			waiting = append(waiting, node.Name)
		}
	}
	if len(waiting) > 0 {
		lines = append(lines, fmt.Sprintf("not begun: node %s and %d more", waiting[0], len(waiting)-1))
	}
	return lines
}
