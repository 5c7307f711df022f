package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// portReservers bind node ports so that nobody else does. No traffic reaches those sockets.
var portReservers = []string{"ovnkube", "kube-proxy", "openshift-sdn", "openshift-sdn-n"}

// Unlisted finds the listeners that no row covers.
func (s *Survey) Unlisted() Verdict {
	v := Verdict{Notes: slices.Clone(s.Notes)}
	// The node-port range is open for Services that may come, and must not vouch for whatever binds a port in it.
	specific := matrix.New(slices.DeleteFunc(s.Matrix.Flows(), func(f matrix.Flow) bool {
		return f.Group == matrix.EveryGroup && f.Ports == s.Profile.NodePorts
	})...)
	count := 0
	for _, node := range s.checkedNodes() {
		group := s.GroupOf(node)
		for _, socket := range exposed(s.Readings[node]) {
			count++
			switch port := matrix.Port(socket.Port); {
			case specific.Ports(group, socket.Protocol).Contains(port):
			case s.Profile.NodePorts.Contains(port) && slices.Contains(portReservers, socket.Holder().Name):
				v.Notef("node %s has %s, to reserve a node port", node, socket)
			case s.Matrix.Ports(group, socket.Protocol).Contains(port):
				v.Warnf("node %s listens on %s; no Service has that node port, so only the range covers it", node, socket)
			case socket.Transient() != "":
				v.Notef("node %s has the transient socket %s: %s", node, socket, socket.Transient())
			default:
				problem := fmt.Sprintf("node %s listens on %s, and the matrix has no row for it in group %s", node, socket, group)
				v.FailWithRow(matrix.Excess, socket.Flow(group), problem+s.nearMiss(socket),
					"the custom entries (--custom-entries-file) and to the documented matrix")
			}
		}
	}
	v.Add(s.unchecked())
	v.Notef("%d listeners on %d nodes were checked", count, len(s.checkedNodes()))
	return v
}

// nearMiss names a Service that seems to be the socket's, since a reader who knows of it will doubt the finding.
func (s *Survey) nearMiss(socket sockets.Socket) string {
	namespace := socket.Holder().Owner.Namespace
	for _, service := range s.Services {
		serves := func(p corev1.ServicePort) bool {
			return string(cmp.Or(p.Protocol, corev1.ProtocolTCP)) == string(socket.Protocol) &&
				cmp.Or(p.TargetPort.IntVal, p.Port) == int32(socket.Port)
		}
		if (socket.Saved || service.Namespace == namespace) && slices.ContainsFunc(service.Spec.Ports, serves) {
			return fmt.Sprintf("; Service %s/%s has this port, but selects other pods", service.Namespace, service.Name)
		}
	}
	return ""
}

// exposed returns one socket for each port and holder that takes traffic from outside, and is not ours.
func exposed(reading sockets.Reading) []sockets.Socket {
	var found []sockets.Socket
	for _, s := range reading.Sockets {
		same := func(other sockets.Socket) bool {
			return other.Protocol == s.Protocol && other.Port == s.Port && other.Holder().Name == s.Holder().Name
		}
		if !s.Loopback() && !s.Ours() && !slices.ContainsFunc(found, same) {
			found = append(found, s)
		}
	}
	return found
}

// Silent finds the required host services that do not listen.
func (s *Survey) Silent() Verdict {
	v := Verdict{Notes: slices.Clone(s.Notes)}
	count := 0
	for _, node := range s.checkedNodes() {
		for _, flow := range s.HostServices[node] {
			count++
			if _, listens := s.Readings[node].Listener(flow.Protocol, flow.Ports); !listens {
				v.Failf(matrix.Missing, flow, "nothing on node %s listens on %s beyond loopback, though it must: %s",
					node, Describe(flow), flow.Reasons[0].Detail)
			}
		}
	}
	v.Add(s.unchecked())
	v.Notef("%d host services on %d nodes were checked", count, len(s.checkedNodes()))
	return v
}

// checkedNodes returns the nodes that have both sockets and rows to hold against each other.
func (s *Survey) checkedNodes() []string {
	return slices.DeleteFunc(s.readNodes(), func(node string) bool { return s.GroupOf(node) == "" })
}

// unchecked fails for the nodes that lack one or the other, and for a survey of no node at all.
func (s *Survey) unchecked() Verdict {
	failed := fanout.Errors{}
	maps.Copy(failed, s.Unread)
	for node := range s.Readings {
		if s.GroupOf(node) == "" {
			failed[node] = errors.New("it was not in the cluster when the matrix was derived")
		}
	}
	var v Verdict
	if v.Unchecked(failed); len(s.Readings)+len(s.Unread) == 0 {
		v.Failf(matrix.Unknown, matrix.Flow{}, "could not check any node: no sockets were read")
	}
	return v
}
