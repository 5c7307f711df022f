package derive

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// claimKey is one reason to open a port. The replicas of a workload share it.
type claimKey struct {
	protocol matrix.Protocol
	ports    matrix.PortRange
	reason   matrix.Reason
	// unreachable says why the port seems to take no traffic from outside its node.
	unreachable string
}

// claim is where a claimKey holds.
type claim struct {
	groups sets.Set[string]
	// running holds the nodes on which the owner runs now.
	running sets.Set[string]
}

func (d *deriver) claim(key claimKey, running string, groups ...string) {
	c := d.claims[key]
	if c == nil {
		c = &claim{sets.New[string](), sets.New[string]()}
		d.claims[key] = c
	}
	c.groups.Insert(groups...)
	if d.nodeByName[running] != nil {
		c.running.Insert(running)
	}
}

// expect notes that a claim's port must have a listener on a node.
func (d *deriver) expect(key claimKey, n *node) {
	if n != nil && !n.imagined && key.unreachable == "" && !key.reason.Optional && key.protocol.HasPorts() {
		d.result.HostServices[n.Name] = append(d.result.HostServices[n.Name], key.flow(n.group))
	}
}

func (k claimKey) flow(group string) matrix.Flow {
	return matrix.Flow{Group: group, Protocol: k.protocol, Ports: k.ports, Reasons: []matrix.Reason{k.reason}}
}

// settle turns the claims into the result's matrices.
func (d *deriver) settle(listeners map[string][]Listener) {
	empty := sets.New[string]()
	for _, n := range d.imaginedNodes() {
		empty.Insert(n.group)
	}
	var open, standby, leftOut []matrix.Flow
	for key, c := range d.claims {
		for group := range c.groups {
			flow := key.flow(group)
			switch why := whyClosed(key, d.witnesses(c, group), listeners); {
			case why == "" && empty.Has(group):
				standby = append(standby, flow)
			case why == "":
				open = append(open, flow)
			case !empty.Has(group):
				flow.Reasons[0].Detail += "; left out because " + why
				leftOut = append(leftOut, flow)
			}
		}
	}
	d.result.Matrix, d.result.Standby = matrix.New(open...), matrix.New(standby...)
	d.result.LeftOut = matrix.New(leftOut...).Without(d.result.Matrix)
	for name, flows := range d.result.HostServices {
		d.result.HostServices[name] = matrix.New(flows...).Flows()
	}
}

// witnesses returns the nodes whose sockets speak for a claim in a group: those of the group that run it or, where it
// only could run, all that run it.
func (d *deriver) witnesses(c *claim, group string) []string {
	all := c.running.UnsortedList()
	own := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return d.nodeByName[name].group != group })
	if len(own) > 0 {
		return own
	}
	return all
}

// whyClosed returns why a claim opens nothing, or "". Sockets settle doubt both ways; without them a port stays.
func whyClosed(key claimKey, witnesses []string, listeners map[string][]Listener) string {
	if key.reason.Path != matrix.PathHost {
		return key.unreachable // a translated port has no socket, so any that ss shows is somebody else's
	}
	onLoopback := 0
	for _, name := range witnesses {
		socket := Listener{Protocol: key.protocol, Port: key.ports.Min}
		if slices.Contains(listeners[name], socket) {
			return ""
		}
		if socket.Loopback = true; slices.Contains(listeners[name], socket) {
			onLoopback++
		}
	}
	declared := key.reason.Evidence == matrix.FromPod || key.reason.Evidence == matrix.FromEndpointSlice
	if key.unreachable == "" && declared && onLoopback > 0 && onLoopback == len(witnesses) {
		return "it listens on loopback alone, on every node that runs it"
	}
	return key.unreachable
}
