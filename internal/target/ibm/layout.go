package ibm

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

// placeholder starts what Render writes for a group that it was not given. No real name has capitals.
const placeholder = "REPLACE-"

// The names of the OpenShift installer's groups end in these. New rules go to the first that fits.
var (
	onEveryNode = []string{"-sg-openshift-net", "-sg-cluster-wide"}
	onMasters   = []string{"-sg-control-plane", "-sg-cp-internal"}
)

const onBalancer = "-sg-kube-api-lb"

// layout is which security groups are on which nodes.
type layout struct {
	*dump
	// attached holds the security groups by node group.
	attached map[string][]*group
	// membersOf remembers the answers of members.
	membersOf map[reference][]string
	unseen    map[string]string
	cluster   audit.Cluster
	needs     audit.Needs
	// dualStack is set if the nodes have IPv6 addresses, which are in neither of those.
	dualStack bool
}

func (d *dump) layout(c audit.Cluster) (*layout, error) {
	l := &layout{
		dump: d, attached: map[string][]*group{}, membersOf: map[reference][]string{}, unseen: map[string]string{},
	}
	members := d.opts.Needs(c, audit.Perimeter).Members
	for _, name := range slices.Sorted(maps.Keys(d.opts.Groups)) {
		if _, known := members[name]; !known {
			return nil, fmt.Errorf("--target-group names %q, which is not a group of the matrix", name)
		}
	}
	infraID, ambiguity := d.infraID()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		wanted := d.opts.Groups[name]
		i := slices.IndexFunc(c.Groups, func(g derive.Group) bool { return g.Name == name })
		switch {
		case len(wanted) > 0:
		case slices.ContainsFunc(d.groups, func(g *group) bool { return g.Name == placeholder+name }):
			wanted = []string{placeholder + name}
		case i < 0: // it only sends
		case ambiguity != nil:
			return nil, ambiguity
		case infraID == "":
			l.unseen[name] = "name its security groups with --target-group"
		case len(c.Groups[i].Pools) > 1 && slices.Contains(c.Groups[i].Pools, "master"):
			l.unseen[name] = "it has both masters and other nodes, whose security groups differ"
		default:
			wanted = installed(infraID, slices.Contains(c.Groups[i].Roles, "master"))
		}
		if err := l.attach(name, wanted); err != nil {
			return nil, err
		}
	}
	if len(l.attached) == 0 {
		return nil, fmt.Errorf("none of the security groups is known to be the cluster's: give --cluster-id for a "+
			"managed cluster, or else --infra-id or --target-group GROUP=NAME. The files have %s", d.groups)
	}
	var ofAPI []string
	if infraID != "" {
		for _, g := range where(l.groups, func(g *group) bool { return g.Name == infraID+onBalancer }) {
			ofAPI = append(ofAPI, g.key())
		}
		c.Insiders = slices.Concat(ofAPI, l.attachOthers(infraID))
	}
	rowless := c // which is enough for all but the needs, and costs nothing
	rowless.Matrix = c.Matrix.WithRows()
	l.dualStack, l.cluster = d.opts.Needs(rowless, audit.Perimeter).IPv6, withoutIPv6(rowless)
	c.Balancer = balancer(ofAPI, d.opts.Needs(l.cluster, audit.Perimeter).Within)
	l.needs = d.opts.Needs(withoutIPv6(c), audit.Perimeter)
	return l, nil
}

// withoutIPv6 returns a cluster as a VPC sees it.
func withoutIPv6(c audit.Cluster) audit.Cluster {
	is4 := func(network netip.Prefix) bool { return network.Addr().Is4() }
	c.Machine, c.Nodes = where(c.Machine, is4), maps.Clone(c.Nodes)
	for name, addresses := range c.Nodes {
		c.Nodes[name] = where(addresses, is4)
	}
	return c
}

// infraID returns that of the options or of the only installation in the files. It is empty if there is none.
func (d *dump) infraID() (string, error) {
	var ids []string
	for _, g := range d.groups {
		if id, found := strings.CutSuffix(g.Name, onEveryNode[1]); found && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	switch {
	case d.opts.InfraID != "" || len(ids) == 0:
		return d.opts.InfraID, nil
	case len(ids) > 1:
		return "", fmt.Errorf("the files hold the groups of several clusters, %q: name one with --infra-id", ids)
	}
	return ids[0], nil
}

func installed(infraID string, master bool) (names []string) {
	suffixes := onEveryNode
	if master {
		suffixes = slices.Concat(onMasters, onEveryNode)
	}
	for _, suffix := range suffixes {
		names = append(names, infraID+suffix)
	}
	return names
}

func (l *layout) attach(name string, wanted []string) error {
	for _, idOrName := range wanted {
		switch g, err := find(l.groups, idOrName); {
		case err != nil:
			return err
		case g == nil:
			l.unseen[name] = fmt.Sprintf("the security group %q is not in the files", idOrName)
		default:
			l.attached[name] = append(l.attached[name], g)
			// A managed cluster's workers are in IBM's account, and so are never among a group's targets.
			if g.idle && !g.isTheServices() {
				l.unseen[name] = fmt.Sprintf("the security group %s is attached to nothing", g)
			}
		}
	}
	return nil
}

// attachOthers returns stand-ins for an installation's masters or workers where a matrix has none, so that a plan does
// not cut them off.
func (l *layout) attachOthers(infraID string) (insiders []string) {
	lookUp := func(names []string) []*group {
		return where(l.groups, func(g *group) bool { return slices.Contains(names, g.Name) })
	}
	count := func(suffix string) int {
		return len(l.members(reference{Name: infraID + suffix}))
	}
	masters, all := count(onMasters[0]), count(onEveryNode[0])
	if all > 0 && masters == 0 {
		l.attached["other masters"], insiders = lookUp(installed(infraID, true)), append(insiders, "other masters")
	}
	if all > 0 && masters == all {
		l.attached["other workers"], insiders = lookUp(installed(infraID, false)), append(insiders, "other workers")
	}
	clear(l.membersOf)
	return insiders
}

// members returns the node groups that have a security group.
func (l *layout) members(of reference) []string {
	names, known := l.membersOf[of]
	if !known {
		for name, groups := range l.attached {
			if slices.ContainsFunc(groups, func(g *group) bool { return g.is(of) }) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		names = slices.Clip(names)
		l.membersOf[of] = names
	}
	return names
}

// home returns the group that takes a node group's new rules: the one that the fewest others share.
func (l *layout) home(name string) *group {
	return slices.MinFunc(l.attached[name], func(a, b *group) int {
		return len(l.members(a.reference)) - len(l.members(b.reference))
	})
}

// groupsOf returns the groups that the options give a node group, or else a placeholder.
func groupsOf(name string, opts target.Options) []string {
	if stated := opts.Groups[name]; len(stated) > 0 {
		return stated
	}
	return []string{placeholder + name}
}
