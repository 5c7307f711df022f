package derive_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPlacement(t *testing.T) {
	const master, worker, edge, infra = "master:tcp/9000 ", "worker:tcp/9000", "edge:tcp/9000 ", "infra:tcp/9000 "
	term := func(key string, operator corev1.NodeSelectorOperator) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: requirements{{Key: key, Operator: operator}}}
	}
	prefersWorkers := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: term(role+"worker", "Exists")},
			},
		}}
	}
	withTaint := func(key string, effect corev1.TaintEffect) objects {
		return objects{with(node("i", "infra"), tainted(key, effect)), pod("w1", movable)}
	}
	onWorkers := selects(role+"worker", "")

	scenarios{
		"a bare pod stays":      {objects{pod("w1", toleratesAll)}, worker, ""},
		"a static pod stays":    {objects{pod("w1", ownedBy("Node", "w1"), toleratesAll)}, worker, ""},
		"a DaemonSet pod stays": {objects{pod("w1", ownedBy("DaemonSet", "app"), toleratesAll)}, worker, ""},
		"any other moves":       {objects{pod("w1", ownedBy("Widget", "app"))}, edge + worker, ""},
		"a toleration":          {objects{pod("w1", movable, toleratesAll)}, edge + master + worker, ""},
		"a selector":            {objects{pod("w1", movable, onWorkers)}, worker, ""},
		"where it runs, always": {objects{pod("m", movable, onWorkers)}, master + worker, ""},
		"required affinity":     {objects{pod("w1", movable, requires(term(role+"edge", "DoesNotExist")))}, worker, ""},
		"preferred affinity":    {objects{pod("w1", movable, prefersWorkers)}, edge + worker, ""},
		"affinity that cannot be read": {
			objects{pod("w1", movable, requires(term("a", "Near")))}, edge + worker, "StatefulSet ns/app has a node affinity",
		},
		"replicas that differ": {objects{pod("w1", movable, onWorkers), pod("w2", movable)}, edge + worker, ""},
		"one fitting node in a group": {
			objects{with(node("a", "edge"), tainted("a", "NoSchedule")), pod("w1", movable)}, edge + worker, "",
		},
		"NoExecute":               {withTaint("dedicated", "NoExecute"), edge + worker, ""},
		"PreferNoSchedule":        {withTaint("dedicated", "PreferNoSchedule"), edge + infra + worker, ""},
		"a cordon":                {withTaint(corev1.TaintNodeUnschedulable, "NoSchedule"), edge + infra + worker, ""},
		"a node that is not well": {withTaint(corev1.TaintNodeUnreachable, "NoExecute"), edge + infra + worker, ""},

		"unscheduled":                 {objects{pod("", onWorkers)}, worker, ""},
		"unscheduled, of a DaemonSet": {objects{pod("", ofDaemonSet("w2"))}, worker, ""},
		"unschedulable":               {objects{pod("", selects("a", "b"))}, "", "fits none"},
		"movable, on an unknown node": {objects{pod("gone", movable)}, edge + worker, "gone, which is not a known node"},
		"static, on an unknown node": {
			objects{pod("gone", ownedBy("Node", "gone"), toleratesAll)}, "", "gone, which is not a known node",
		},
	}.run(t)
}
