package derive

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// port is a flow without its group.
type port struct {
	protocol matrix.Protocol
	ports    matrix.PortRange
}

// closure says why a port seems to take no traffic from outside its node. It is zero for a port that does.
type closure struct {
	why string
	// looksWide is set when a socket beyond loopback does not speak against it.
	looksWide bool
	// despiteFlags is set when a listen flag does not.
	despiteFlags bool
}

// claimKey is one reason to open a port. The replicas of a workload share it.
type claimKey struct {
	port
	reason  matrix.Reason
	closure closure
	// said is what objects say of the port's clients. It joins the reason's sources unless the catalog has the port.
	said said
	// pinned is set for a catalog entry that admits only the cluster, whatever the options.
	pinned bool
	// party names the workload, or else the Service or entry, that the claim speaks for.
	party string
	// placed is set when the groups come from a workload's placement.
	placed bool
}

// claim is where a claimKey holds.
type claim struct {
	groups sets.Set[string]
	// running holds, by group, the nodes on which the owner runs now.
	running map[string][]string
}

// opening is a claim in one group, in which it opens its port.
type opening struct {
	claimKey
	group string
	on    matrix.Interfaces
}

func (o opening) row() matrix.Flow {
	flow := o.flow(o.group)
	flow.Interfaces = o.on
	return flow
}

// claim notes that a key holds in some groups, and in those of the nodes on which its owner runs.
func (d *deriver) claim(key claimKey, groups []string, running ...*node) {
	c := d.claims[key]
	if c == nil {
		c = &claim{sets.New[string](), map[string][]string{}}
		d.claims[key] = c
	}
	c.groups.Insert(groups...)
	for _, n := range running {
		if c.groups.Insert(n.group); !n.imagined {
			c.running[n.group] = append(c.running[n.group], n.Name)
		}
	}
}

// expect notes that a claim's port must have a listener on some nodes.
func (d *deriver) expect(key claimKey, nodes ...*node) {
	if key.closure.why != "" || key.reason.Optional || !key.protocol.HasPorts() {
		return
	}
	for _, n := range nodes {
		if !n.imagined {
			d.result.HostServices[n.Name] = append(d.result.HostServices[n.Name], key.flow(n.group))
		}
	}
}

func (k claimKey) flow(group string) matrix.Flow {
	return matrix.Flow{Group: group, Protocol: k.protocol, Ports: k.ports, Reasons: []matrix.Reason{k.reason}}
}

// settle turns the claims into the result's matrices.
func (d *deriver) settle() {
	empty := sets.New[string]()
	for _, n := range d.imaginedNodes() {
		empty.Insert(n.group)
	}
	var standby, leftOut []matrix.Flow
	openings := d.custom
	d.custom = nil // which may be large
	for key, c := range d.claims {
		seen := d.sightings(key.port, c)
		for group := range c.groups {
			o := opening{claimKey: key, group: group}
			if key.placed && len(c.running[group]) == 0 {
				o.reason.Detail += "; it does not run in this group now, but its selector, affinity and tolerations " +
					"let it be scheduled there"
			}
			switch why := whyClosed(key, seen(group)); {
			case why == "":
				openings = append(openings, o)
			case !empty.Has(group):
				o.reason.Detail += "; left out because " + why
				leftOut = append(leftOut, o.flow(group))
			}
		}
	}
	openings = d.holdToCeiling(openings, empty)
	d.widenSharedPorts(openings, d.settleSources(openings))
	open := make([]matrix.Flow, 0, len(openings))
	for _, o := range openings {
		if empty.Has(o.group) {
			standby = append(standby, o.row())
		} else {
			open = append(open, o.row())
		}
	}
	d.result.Matrix, d.result.Standby = matrix.New(open...), matrix.New(standby...)
	d.result.LeftOut = matrix.New(leftOut...).Without(d.result.Matrix)
	for name, flows := range d.result.HostServices {
		d.result.HostServices[name] = matrix.New(flows...).Flows()
	}
}
