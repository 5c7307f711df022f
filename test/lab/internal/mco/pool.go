package mco

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
)

// A node's annotations, and the values of its state.
const (
	currentConfig = prefix + "currentConfig"
	desiredConfig = prefix + "desiredConfig"
	stateKey      = prefix + "state"
	reasonKey     = prefix + "reason"

	stateDone           = "Done"
	stateWorking        = "Working"
	stateRebooting      = "Rebooting"
	stateDegraded       = "Degraded"
	stateUnreconcilable = "Unreconcilable"
)

type member struct{ corev1.Node }

func (m member) desired() string { return m.Annotations[desiredConfig] }

// done holds for a node that has nothing to do, as one that has never been given a config.
func (m member) done() bool {
	return m.desired() == "" || m.Annotations[currentConfig] == m.desired() && m.Annotations[stateKey] == stateDone
}

func (m member) failing() bool {
	return m.Annotations[stateKey] == stateDegraded || m.Annotations[stateKey] == stateUnreconcilable
}

func (m member) ready() bool {
	return !m.Spec.Unschedulable && slices.ContainsFunc(m.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (m member) unavailable() bool { return !m.ready() || !m.done() && !m.failing() }

// membership puts each node in one pool: master before a custom pool, and that before worker.
func membership(pools []mcfgv1.MachineConfigPool, nodes []corev1.Node) (map[string][]member, error) {
	members := map[string][]member{}
	var errs []error
	for _, node := range nodes {
		var names []string
		for _, pool := range pools {
			if selects(pool.Spec.NodeSelector, node.Labels) {
				names = append(names, pool.Name)
			}
		}
		custom := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.Contains(openshift.Roles, name)
		})
		var pool string
		switch {
		case len(custom) > 1:
			errs = append(errs, fmt.Errorf("node %s is in no pool, as it has the custom roles %v", node.Name, custom))
			continue
		case slices.Contains(names, openshift.Master):
			pool = openshift.Master
		case len(custom) == 1:
			pool = custom[0]
		case len(names) == 1:
			pool = openshift.Worker
		default:
			continue
		}
		members[pool] = append(members[pool], member{node})
	}
	return members, errors.Join(errs...)
}

// nextNode picks the node that is to be given the pool's config now, if there is one. A node that is busy, cordoned or
// failing at that config holds up all the others; one that is failing at another config goes first.
func nextNode(pool mcfgv1.MachineConfigPool, members []member) (name string, ok bool) {
	target := pool.Spec.Configuration.Name
	if target == "" || pool.Spec.Paused {
		return "", false
	}
	for _, m := range members {
		behind := m.desired() != target
		switch {
		case behind && m.desired() == "":
			return m.Name, true // A new node is given its config whatever the others do.
		case behind && m.failing():
			name = m.Name
		case m.failing() || m.unavailable():
			return "", false
		case behind && name == "":
			name = m.Name
		}
	}
	return name, name != ""
}

func poolStatus(pool mcfgv1.MachineConfigPool, members []member, renderFailure error) mcfgv1.MachineConfigPoolStatus {
	target := pool.Spec.Configuration.Name
	status := mcfgv1.MachineConfigPoolStatus{
		ObservedGeneration: pool.Generation, Configuration: pool.Status.Configuration,
		MachineCount: int32(len(members)), Conditions: slices.Clone(pool.Status.Conditions),
	}
	var failures []string
	for _, m := range members {
		if m.done() && m.desired() == target {
			status.UpdatedMachineCount++
			if m.ready() {
				status.ReadyMachineCount++
			}
		}
		if m.unavailable() {
			status.UnavailableMachineCount++
		}
		if m.failing() {
			status.DegradedMachineCount++
			failures = append(failures, fmt.Sprintf("Node %s is reporting: %q", m.Name, m.Annotations[reasonKey]))
		}
	}

	var updated, updating, nodeDegraded, renderDegraded claim
	switch {
	case target == "":
	case status.ReadyMachineCount == status.MachineCount:
		status.Configuration = pool.Spec.Configuration
		updated = claim{holds: true, message: "All nodes are updated with MachineConfig " + target}
	case pool.Spec.Paused:
		updating.message = "Pool is paused; will not update to MachineConfig " + target
	default:
		updating = claim{holds: true, message: "All nodes are updating to MachineConfig " + target}
	}
	if len(failures) > 0 {
		nodeDegraded = claim{
			true, fmt.Sprintf("%d nodes are reporting degraded status on sync", len(failures)), strings.Join(failures, ", "),
		}
	}
	if renderFailure != nil {
		renderDegraded = claim{
			holds: true, message: fmt.Sprintf("Failed to render configuration for pool %s: %v", pool.Name, renderFailure),
		}
	}
	renderDegraded.record(&status, mcfgv1.MachineConfigPoolRenderDegraded)
	updated.record(&status, mcfgv1.MachineConfigPoolUpdated)
	updating.record(&status, mcfgv1.MachineConfigPoolUpdating)
	nodeDegraded.record(&status, mcfgv1.MachineConfigPoolNodeDegraded)
	// This one has no message: the cause is in the other two.
	claim{holds: nodeDegraded.holds || renderDegraded.holds}.record(&status, mcfgv1.MachineConfigPoolDegraded)
	return status
}

// claim is a condition without its type and time.
type claim struct {
	holds           bool
	reason, message string
}

func (c claim) record(status *mcfgv1.MachineConfigPoolStatus, kind mcfgv1.MachineConfigPoolConditionType) {
	condition := mcfgv1.MachineConfigPoolCondition{
		Type: kind, Status: corev1.ConditionFalse, Reason: c.reason, Message: c.message, LastTransitionTime: metav1.Now(),
	}
	if c.holds {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(old mcfgv1.MachineConfigPoolCondition) bool { return old.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if old := status.Conditions[i]; old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = condition
}
