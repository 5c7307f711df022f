package judge

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/kube/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Survey is a cluster at one moment: its matrix and its nodes' sockets.
type Survey struct {
	*derive.Result
	Profile cluster.Profile
	// Policy is what the matrix was derived under.
	Policy policy.Policy
	// Readings holds the nodes whose sockets were read, and Unread those for which that failed.
	Readings map[string]inventory.Reading
	Unread   fanout.Errors
	// Notes names the nodes that were rightly left out.
	Notes []string
	// Inventoried is set when every node's kernel has said what it receives. Closed holds the gaps that this closed.
	Inventoried bool
	Closed      []matrix.GapKind

	// The objects, and the names of Pools and Operators, are the snapshot's.
	Nodes            []corev1.Node
	Pods             []corev1.Pod
	Services         []corev1.Service
	EndpointSlices   []discoveryv1.EndpointSlice
	Pools, Operators []string

	// Excused is ports that need not be documented. Strict holds add-ons to a document that says nothing of them.
	Excused matrix.Matrix
	Strict  bool
}

// OpenGaps returns the gaps of a matrix that the nodes' inventory does not close. It shows whatever an unknown plugin
// or distribution receives.
func (s *Survey) OpenGaps(m matrix.Matrix) matrix.Gaps {
	return slices.DeleteFunc(m.Gaps(), func(gap matrix.Gap) bool {
		return s.Inventoried && (gap.Kind == matrix.GapPlugin || gap.Kind == matrix.GapDistribution)
	})
}

// Listeners returns readings in the form that derivation takes.
func Listeners(readings map[string]inventory.Reading) map[string][]derive.Listener {
	listeners := map[string][]derive.Listener{}
	for node, reading := range readings {
		for _, s := range reading.Sockets {
			listener := derive.Listener{Protocol: s.Protocol, Port: s.Port, Loopback: s.Loopback()}
			listeners[node] = append(listeners[node], listener)
		}
	}
	return listeners
}

// IsNode reports whether an address is one of a node's own.
func (s *Survey) IsNode(address netip.Addr) bool {
	for _, networks := range s.Networks.Groups {
		if slices.Contains(networks, netip.PrefixFrom(address, address.BitLen())) {
			return true
		}
	}
	return false
}

func (s *Survey) readNodes() []string { return slices.Sorted(maps.Keys(s.Readings)) }

// populated returns the groups that have nodes, and so rows to compare.
func (s *Survey) populated() []derive.Group {
	return slices.DeleteFunc(slices.Clone(s.Groups), func(g derive.Group) bool { return len(g.Nodes) == 0 })
}

// listener returns a socket that serves a flow on one of the nodes.
func (s *Survey) listener(flow matrix.Flow, nodes []string) (node string, socket inventory.Socket, found bool) {
	for _, node := range nodes {
		if socket, found := s.Readings[node].Listener(flow.Protocol, flow.Ports); found {
			return node, socket, true
		}
	}
	return "", inventory.Socket{}, false
}

// nodePorts returns the node-port range as a matrix. One that is too wide to be open would vouch for any port, so then
// it returns only the ports that Services hold.
func (s *Survey) nodePorts() matrix.Matrix {
	var flows []matrix.Flow
	if s.WideRange {
		for _, flow := range s.Matrix.Flows() {
			if held, has := flow.From(matrix.FromService); has && s.Profile.NodePorts.Contains(flow.Ports) {
				flows = append(flows, held)
			}
		}
		return matrix.New(flows...)
	}
	for _, protocol := range inventory.Protocols {
		flows = append(flows, matrix.Flow{Protocol: protocol, Ports: s.Profile.NodePorts})
	}
	return matrix.New(flows...)
}

// Generated checks that the matrix can serve as rules, and reports what derivation doubted or left out.
func (s *Survey) Generated() finding.Verdict {
	v := finding.Verdict{Warnings: slices.Clone(s.Warnings)}
	for _, gap := range s.Matrix.Gaps() {
		if gap.Kind == matrix.GapTenants { // the gate judges the platform
			v.Warnf("%s: %s", gap.Kind, gap.Message)
		} else {
			v.Failf(matrix.Unknown, matrix.Flow{}, "the matrix may be incomplete: %s: %s", gap.Kind, gap.Message)
		}
	}
	v.Notes = slices.Clone(s.Assumed)
	for _, flow := range s.Matrix.Denied() {
		v.Notef("%s is denied on group %s, from %s: %s", flow, cmp.Or(flow.Group, "*"),
			cmp.Or(flow.Sources().String(), "all whom no custom entry admits"), flow.Reasons[0].Detail)
	}
	for _, group := range s.populated() {
		if !slices.Contains(s.Matrix.Groups(), group.Name) {
			v.Failf(matrix.Missing, matrix.Flow{Group: group.Name}, "group %s has no row, not even the kubelet's", group.Name)
		}
		v.Notef("group %s (%s) accepts %v", group.Name, fanout.Name(group.Nodes), s.Matrix.For(group.Name).Flows())
	}
	for _, flow := range s.LeftOut.Flows() {
		v.Notef("%s on group %s: %s", finding.Describe(flow), flow.Group, flow.Reasons[0].Detail)
	}
	return v
}
