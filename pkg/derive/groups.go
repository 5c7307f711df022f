package derive

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	master = "master"
	worker = "worker"

	rolePrefix        = "node-role.kubernetes.io/"
	currentConfigKey  = "machineconfiguration.openshift.io/currentConfig"
	hostedNodePoolKey = "hypershift.openshift.io/nodePool"
)

var (
	// groupName keeps names fit for a file name and for a comment in the rules.
	groupName      = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,252}$`)
	renderedConfig = regexp.MustCompile(`^rendered-(.+)-[0-9a-z]+$`)
)

// Group is the nodes that get one set of rules.
type Group struct {
	Name string
	// Nodes is empty for a pool that has none yet.
	Nodes []string
	// Roles holds the roles of all its nodes. Any node that is not a master is a worker.
	Roles []string
	// Pools holds, for a custom group, the pools or roles from which it took its nodes.
	Pools []string
	// PartOf names the group from which a row's role or selector has split this one.
	PartOf string
}

// CustomGroup is a group that the user defines by node labels.
type CustomGroup struct {
	Name     string
	Selector labels.Selector
	// Lenient makes a warning of a selector that matches no node.
	Lenient bool
}

// GroupOf returns the name of a node's group, or "" for a node that the snapshot did not have.
func (r *Result) GroupOf(node string) string {
	for _, group := range r.Groups {
		if _, found := slices.BinarySearch(group.Nodes, node); found {
			return group.Name
		}
	}
	return ""
}

type node struct {
	*corev1.Node
	group string
	// pool is the group that it has without custom ones.
	pool string
	// whole is the group that it had before that was split, if it is in a part.
	whole string
	roles []string
	// imagined marks the stand-in for an empty pool's first node.
	imagined bool
}

func (d *deriver) groupNodes(custom []CustomGroup) error {
	for _, group := range custom {
		if !groupName.MatchString(group.Name) {
			return fmt.Errorf("custom group %q: a name has only lower-case letters, digits, '.', '_' and '-'", group.Name)
		}
		if group.Selector == nil {
			return fmt.Errorf("custom group %s has no selector", group.Name)
		}
		matches := func(n corev1.Node) bool { return group.Selector.Matches(labels.Set(n.Labels)) }
		if !slices.ContainsFunc(d.snapshot.Nodes, matches) {
			err := fmt.Errorf(`custom group %s: no node matches %q; "oc get nodes --show-labels" lists their labels`,
				group.Name, group.Selector)
			if !group.Lenient {
				return err
			}
			d.warnf("%v", err)
		}
	}
	d.nodeByName = map[string]*node{}
	pools := d.poolSelectors()
	for i := range d.snapshot.Nodes {
		n := &node{Node: &d.snapshot.Nodes[i], roles: d.rolesOf(d.snapshot.Nodes[i].Labels)}
		name, err := customGroupOf(n, custom)
		if err != nil {
			return err
		}
		n.pool = d.ownGroupOf(n, pools)
		n.group = cmp.Or(name, n.pool)
		d.nodes, d.nodeByName[n.Name] = append(d.nodes, n), n
	}
	d.imagineEmptyPools()
	d.splitGroups()
	d.listGroups()
	return nil
}

// splitGroups gives a group of their own to the nodes that rows tell apart from the rest of theirs. Its name comes from
// those rows' roles and selectors, and so lasts while they do.
func (d *deriver) splitGroups() {
	rows := slices.DeleteFunc(slices.Clone(d.opts.Rows), func(r Row) bool { return !r.picksNodes() || r.Lapsed })
	marks, kinds := map[*node]string{}, map[string][]string{}
	for _, n := range d.nodes {
		var matched []string
		for _, row := range rows {
			if row.matches(n) &&
				(row.Group == matrix.EveryGroup || row.Group == n.group || slices.Contains(n.roles, row.Group)) {
				matched = append(matched, fmt.Sprint(row.Role, " ", row.Selector))
			}
		}
		marks[n] = strings.Join(sortedSet(matched), "\n")
		kinds[n.group] = sortedSet(append(kinds[n.group], marks[n]))
	}
	d.parts = map[string][]string{}
	for _, n := range d.nodes {
		plainest := slices.MinFunc(kinds[n.group], func(a, b string) int { return len(a) - len(b) })
		if marks[n] != plainest {
			sum := sha256.Sum256([]byte(marks[n]))
			n.whole, n.group = n.group, fmt.Sprintf("%s-%x", n.group, sum[:3])
			d.parts[n.whole] = sortedSet(append(d.parts[n.whole], n.group))
		}
	}
}

func (d *deriver) listGroups() {
	groups := map[string]Group{}
	for _, n := range d.nodes {
		group := groups[n.group]
		group.Name, group.PartOf, group.Roles = n.group, n.whole, sortedSet(slices.Concat(group.Roles, n.roles))
		if !n.imagined {
			group.Nodes = append(group.Nodes, n.Name)
		}
		if !n.imagined && n.pool != n.group {
			group.Pools = sortedSet(append(group.Pools, n.pool))
		}
		groups[n.group] = group
	}
	d.groupsByRole = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		slices.Sort(groups[name].Nodes)
		d.result.Groups = append(d.result.Groups, groups[name])
		for _, role := range groups[name].Roles {
			d.groupsByRole[role] = append(d.groupsByRole[role], name)
		}
	}
}

func customGroupOf(n *node, custom []CustomGroup) (name string, err error) {
	for _, group := range custom {
		if !group.Selector.Matches(labels.Set(n.Labels)) {
			continue
		}
		if name != "" && name != group.Name {
			return "", fmt.Errorf("node %s is in two custom groups, %s and %s: narrow the selector of one",
				n.Name, name, group.Name)
		}
		name = group.Name
	}
	return name, nil
}

func (d *deriver) ownGroupOf(n *node, pools []CustomGroup) string {
	var rendered string
	if match := renderedConfig.FindStringSubmatch(n.Annotations[currentConfigKey]); match != nil {
		rendered = match[1]
	}
	var selecting []string
	for _, pool := range pools {
		if pool.Selector.Matches(labels.Set(n.Labels)) {
			selecting = append(selecting, pool.Name)
		}
	}
	candidates := []string{rendered, foremost(selecting), n.Labels[hostedNodePoolKey], foremost(n.roles)}
	for _, name := range candidates {
		switch name = strings.ToLower(name); {
		case name == "", name == master && d.hosted():
		case groupName.MatchString(name):
			return name
		default:
			d.warnf("node %s: %q cannot be a group's name, and is passed over", n.Name, name)
		}
	}
	return worker
}

// poolSelectors returns the pools that can select a node.
func (d *deriver) poolSelectors() []CustomGroup {
	var pools []CustomGroup
	for _, pool := range d.snapshot.Pools {
		selector, err := metav1.LabelSelectorAsSelector(pool.NodeSelector)
		if err != nil {
			d.warnf("MachineConfigPool %s selects no node: %v", pool.Name, err)
		} else if !selector.Empty() {
			pools = append(pools, CustomGroup{Name: pool.Name, Selector: selector})
		}
	}
	return pools
}

// hosted reports whether the control plane runs elsewhere, so that no node is a master, whatever its labels say.
func (d *deriver) hosted() bool {
	return d.snapshot.Profile.ControlPlane == string(configv1.ExternalTopologyMode)
}

func (d *deriver) rolesOf(nodeLabels map[string]string) []string {
	var roles []string
	for key := range nodeLabels {
		role, isRole := strings.CutPrefix(key, rolePrefix)
		if role = strings.ToLower(role); role == "control-plane" {
			role = master
		}
		if isRole && (role != master || !d.hosted()) {
			roles = append(roles, role)
		}
	}
	if !slices.Contains(roles, master) {
		roles = append(roles, worker)
	}
	return sortedSet(roles)
}

// foremost picks among sorted roles or pools as the Machine Config Operator does: master, then a custom one.
func foremost(names []string) string {
	if slices.Contains(names, master) {
		return master
	}
	if i := slices.IndexFunc(names, func(name string) bool { return name != worker }); i >= 0 {
		return names[i]
	}
	return cmp.Or(names...)
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
