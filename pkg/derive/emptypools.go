package derive

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
)

// imagineEmptyPools adds a stand-in node to each empty pool, so that the pool's first real node finds rules that let
// it join.
func (d *deriver) imagineEmptyPools() {
	for _, pool := range d.snapshot.Pools {
		switch {
		case slices.ContainsFunc(d.nodes, func(n *node) bool { return n.group == pool.Name }):
		case pool.Name == master && d.hosted():
		case !groupName.MatchString(pool.Name):
			d.warnf("MachineConfigPool %q cannot be a group's name, and gets no rules", pool.Name)
		default:
			nodeLabels := d.likelyLabels(pool)
			d.nodes = append(d.nodes, &node{
				Node:  &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}},
				group: pool.Name, pool: pool.Name, roles: d.rolesOf(nodeLabels), imagined: true,
			})
		}
	}
}

func (d *deriver) imaginedNodes() []*node { return d.nodes[len(d.snapshot.Nodes):] }

// likelyLabels returns the labels of a pool's first node: those that the pool asks for, and those on which all nodes
// agree, since DaemonSets select by such labels as the architecture and the older name of the operating system's.
func (d *deriver) likelyLabels(pool cluster.Pool) map[string]string {
	likely := map[string]string{corev1.LabelOSStable: "linux", rolePrefix + pool.Name: ""}
	for key, value := range d.snapshot.Nodes[0].Labels {
		differs := func(n corev1.Node) bool {
			other, has := n.Labels[key]
			return !has || other != value
		}
		personal := key == corev1.LabelHostname || strings.HasPrefix(key, rolePrefix)
		if !personal && !slices.ContainsFunc(d.snapshot.Nodes, differs) {
			likely[key] = value
		}
	}
	if pool.Name != master {
		likely[rolePrefix+worker] = ""
	}
	if pool.NodeSelector == nil {
		return likely
	}
	for _, asked := range pool.NodeSelector.MatchExpressions {
		switch _, has := likely[asked.Key]; {
		case asked.Operator == metav1.LabelSelectorOpIn && len(asked.Values) > 0:
			likely[asked.Key] = asked.Values[0]
		case asked.Operator == metav1.LabelSelectorOpExists && !has:
			likely[asked.Key] = ""
		}
	}
	maps.Copy(likely, pool.NodeSelector.MatchLabels)
	return likely
}
