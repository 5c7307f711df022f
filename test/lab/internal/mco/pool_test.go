package mco

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
)

// nodeAt returns a Ready node.
func nodeAt(current, desired, state string) member {
	var m member
	m.Annotations = map[string]string{currentConfig: current, desiredConfig: desired, stateKey: state}
	m.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return m
}

func TestARolloutFromOldToNew(t *testing.T) {
	old, updated := nodeAt("old", "old", stateDone), nodeAt("new", "new", stateDone)
	cordoned := updated
	cordoned.Spec.Unschedulable = true
	for name, test := range map[string]struct {
		members []member
		paused  bool
		failure error
		// want is the status's configuration; its updated, ready, unavailable and degraded counts; its true conditions.
		want, next string
	}{
		"empty":          {want: "new 0 0 0 0 Updated"},
		"not begun":      {members: []member{old, old}, want: "old 0 0 0 0 Updating", next: "w1"},
		"one at a time":  {members: []member{old, nodeAt("old", "new", stateWorking)}, want: "old 0 0 1 0 Updating"},
		"half-way":       {members: []member{updated, old}, want: "old 1 1 0 0 Updating", next: "w2"},
		"done":           {members: []member{updated, updated}, want: "new 2 2 0 0 Updated"},
		"cordoned":       {members: []member{cordoned, old}, want: "old 1 0 1 0 Updating"},
		"paused":         {members: []member{old}, paused: true, want: "old 0 0 0 0"},
		"paused at rest": {members: []member{updated}, paused: true, want: "new 1 1 0 0 Updated"},
		"not rendered": {
			members: []member{updated}, failure: errors.New("bad"), want: "new 1 1 0 0 RenderDegraded Updated Degraded",
		},
		"a failure holds up the rest": {
			members: []member{old, nodeAt("old", "new", stateDegraded)}, want: "old 0 0 0 1 Updating NodeDegraded Degraded",
		},
		"a failure at another config goes first": {
			members: []member{old, nodeAt("old", "bad", stateDegraded)},
			want:    "old 0 0 0 1 Updating NodeDegraded Degraded", next: "w2",
		},
	} {
		pool := newPool("worker")
		pool.Spec.Configuration.Name, pool.Status.Configuration.Name, pool.Spec.Paused = "new", "old", test.paused
		for i := range test.members {
			test.members[i].Name = fmt.Sprint("w", i+1)
		}
		s := poolStatus(pool, test.members, test.failure)
		got := fmt.Sprintf("%s %d %d %d %d", s.Configuration.Name,
			s.UpdatedMachineCount, s.ReadyMachineCount, s.UnavailableMachineCount, s.DegradedMachineCount)
		for _, c := range s.Conditions {
			if c.Status == corev1.ConditionTrue {
				got += " " + string(c.Type)
			}
		}
		if next, _ := nextNode(pool, test.members); got != test.want || next != test.next {
			t.Errorf("%s: the status is %q and %q is next, want %q and %q", name, got, next, test.want, test.next)
		}
	}
}

func TestANodeIsInOnePool(t *testing.T) {
	pools := []mcfgv1.MachineConfigPool{newPool("edge"), newPool("infra"), newPool("master"), newPool("worker")}
	for roles, want := range map[string]string{
		"worker": "worker", "master worker": "master", "infra worker": "infra", "infra master": "master",
		"edge infra worker": "", "other": "",
	} {
		var node corev1.Node
		node.Labels = map[string]string{}
		for role := range strings.FieldsSeq(roles) {
			node.Labels[role] = ""
		}
		members, _ := membership(pools, []corev1.Node{node})
		var got string
		for pool := range members {
			got += pool
		}
		if got != want {
			t.Errorf("a node of the roles %s is in %q, want %q", roles, got, want)
		}
	}
}
