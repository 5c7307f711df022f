package derive

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// placementKey is a question to schedulable. The candidates are all nodes or the imagined ones, so a count tells which.
type placementKey struct {
	constraints string
	candidates  int
}

// groupsOf returns the groups in which a pod's ports count: always where it runs and, for a pod that can move,
// wherever it could be scheduled, so that a reschedule breaks nothing.
func (d *deriver) groupsOf(p *pod) []string {
	var groups []string
	if n := d.nodeByName[p.Spec.NodeName]; n != nil {
		groups = append(groups, n.group)
	}
	switch {
	case p.Spec.NodeName == "", p.kind != daemonSet && p.kind != staticPod && p.kind != barePod:
		groups = append(groups, d.schedulable(p, p.Pod, d.nodes)...)
	case p.kind == daemonSet && len(d.imaginedNodes()) > 0:
		groups = append(groups, d.schedulable(p, unpinned(p.Pod), d.imaginedNodes())...)
	}
	switch {
	case p.Spec.NodeName != "" && d.nodeByName[p.Spec.NodeName] == nil:
		d.warnf("%s runs on %s, which is not a known node, so its ports may be missing from that node's group",
			p, p.Spec.NodeName)
	case len(groups) == 0:
		d.warnf("%s runs on no node and fits none, so its ports are in no group", p)
	}
	return groups
}

// schedulable returns the groups of the candidates that the pod fits. Replicas ask the same question, so the answer
// is kept under the constraints themselves: pods of one owner can differ, for instance during a rollout.
func (d *deriver) schedulable(p *pod, constraints *corev1.Pod, candidates []*node) []string {
	spec := corev1.PodSpec{
		NodeSelector: constraints.Spec.NodeSelector, Affinity: constraints.Spec.Affinity,
		Tolerations: constraints.Spec.Tolerations,
	}
	encoded, err := spec.Marshal()
	key := placementKey{string(encoded), len(candidates)}
	if groups, known := d.placed[key]; known && err == nil {
		return groups
	}

	var groups []string
	required := nodeaffinity.GetRequiredNodeAffinity(constraints)
	for _, n := range candidates {
		if slices.Contains(groups, n.group) {
			continue
		}
		fits, err := required.Match(n.Node)
		if err != nil {
			d.warnf("%s has a node affinity that cannot be read, so it is taken to fit any node: %v", p, err)
			fits = true
		}
		_, repelled := scheduling.FindMatchingUntoleratedTaint(
			logr.Discard(), n.Spec.Taints, spec.Tolerations, lasting, true)
		if fits && !repelled {
			groups = append(groups, n.group)
		}
	}
	d.placed[key] = groups
	return groups
}

// lasting picks the taints that keep pods away for good, not while a node starts, is drained or is unwell.
func lasting(taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
		!strings.HasPrefix(taint.Key, "node.kubernetes.io/") &&
		!strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/")
}

// unpinned returns a DaemonSet's pod without the affinity by which its controller ties it to one node. The controller
// overwrites the DaemonSet's own required affinity with it, so the result may fit more nodes than the DaemonSet does.
func unpinned(p *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: p.Spec.NodeSelector, Tolerations: p.Spec.Tolerations}}
}
