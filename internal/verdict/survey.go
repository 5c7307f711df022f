package verdict

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Survey is a cluster at one moment: its matrix and its nodes' sockets.
type Survey struct {
	*derive.Result
	Profile cluster.Profile
	// Readings holds the nodes whose sockets were read, and Unread those for which that failed.
	Readings map[string]sockets.Reading
	Unread   fanout.Errors
	// Notes names the nodes that were rightly left out.
	Notes []string

	// Nodes, Services, the names of Pools and Operators, and what a dump has Missing or Damaged are the snapshot's.
	Nodes                              []corev1.Node
	Services                           []corev1.Service
	Pools, Operators, Missing, Damaged []string

	// Excused is ports that need not be documented. Strict holds add-ons to a document that says nothing of them.
	Excused matrix.Matrix
	Strict  bool
}

// Listeners returns readings in the form that derivation takes.
func Listeners(readings map[string]sockets.Reading) map[string][]derive.Listener {
	listeners := map[string][]derive.Listener{}
	for node, reading := range readings {
		for _, s := range reading.Sockets {
			listener := derive.Listener{Protocol: s.Protocol, Port: s.Port, Loopback: s.Loopback()}
			listeners[node] = append(listeners[node], listener)
		}
	}
	return listeners
}

func (s *Survey) readNodes() []string { return slices.Sorted(maps.Keys(s.Readings)) }

// populated returns the groups that have nodes, and so rows to compare.
func (s *Survey) populated() []derive.Group {
	return slices.DeleteFunc(slices.Clone(s.Groups), func(g derive.Group) bool { return len(g.Nodes) == 0 })
}

// listener returns a socket that serves a flow on one of the nodes.
func (s *Survey) listener(flow matrix.Flow, nodes []string) (node string, socket sockets.Socket, found bool) {
	for _, node := range nodes {
		if socket, found := s.Readings[node].Listener(flow.Protocol, flow.Ports); found {
			return node, socket, true
		}
	}
	return "", sockets.Socket{}, false
}

// nodePorts returns the node-port range as a matrix.
func (s *Survey) nodePorts() matrix.Matrix {
	var flows []matrix.Flow
	for _, protocol := range sockets.Protocols {
		flows = append(flows, matrix.Flow{Protocol: protocol, Ports: s.Profile.NodePorts})
	}
	return matrix.New(flows...)
}

// Generated checks that the matrix can serve as rules, and reports what derivation doubted or left out.
func (s *Survey) Generated() Verdict {
	v := Verdict{Warnings: slices.Clone(s.Warnings)}
	for _, file := range s.Damaged {
		v.Failf(matrix.Unknown, matrix.Flow{}, "%s is damaged, so the matrix may be incomplete", file)
	}
	for _, kind := range s.Missing {
		// Slices are made up for from those two. Without one of them, every later check would pass on a part.
		if kind != "EndpointSlice" {
			v.Failf(matrix.Unknown, matrix.Flow{}, "the dump has no %ss, so the matrix is incomplete", kind)
		}
	}
	for _, group := range s.populated() {
		if !slices.Contains(s.Matrix.Groups(), group.Name) {
			v.Failf(matrix.Missing, matrix.Flow{Group: group.Name}, "group %s has no row, not even the kubelet's", group.Name)
		}
		v.Notef("group %s (%s) accepts %v", group.Name, fanout.Name(group.Nodes), s.Matrix.For(group.Name).Flows())
	}
	for _, flow := range s.LeftOut.Flows() {
		v.Notef("%s on group %s: %s", Describe(flow), flow.Group, flow.Reasons[0].Detail)
	}
	return v
}
