package derive

import (
	"cmp"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// workloadPort is a port of all the replicas of a workload.
type workloadPort struct {
	workload string
	protocol matrix.Protocol
	port     matrix.PortRange
}

// fromPods claims the declared ports of host-network pods, and the hostPorts of the rest.
func (d *deriver) fromPods() {
	for _, p := range d.pods {
		for _, c := range p.containers {
			for _, declared := range c.Ports {
				d.fromContainerPort(p, c.Name, declared)
			}
		}
	}
}

func (d *deriver) fromContainerPort(p *pod, container string, declared corev1.ContainerPort) {
	number, path, what := declared.ContainerPort, matrix.PathHost, "declared by host-network "
	if !p.Spec.HostNetwork {
		if declared.HostPort == 0 {
			return
		}
		number, path, what = declared.HostPort, matrix.PathNAT, "hostPort of "
	}
	key, valid := d.newKey(p.String(), declared.Protocol, number)
	if !valid {
		return
	}
	key.reason = matrix.Reason{
		Owner: p.owner(container), Evidence: matrix.FromPod, Path: path, Detail: what + p.String(),
		Optional: d.optional[workloadPort{p.String(), key.protocol, key.ports}],
	}
	if p.Spec.HostNetwork {
		key.unreachable = d.whyUnreachable(p, container, key)
	} else if isLoopback(declared.HostIP) {
		key.unreachable = "its hostIP is " + declared.HostIP
	}
	d.claim(key, p.Spec.NodeName, d.groupsOf(p)...)
}

// newKey starts a claim on a port as the API gives it, or warns that the named object holds no valid port.
func (d *deriver) newKey(object string, protocol corev1.Protocol, port int32) (claimKey, bool) {
	parsed, err := matrix.ParseProtocol(string(cmp.Or(protocol, corev1.ProtocolTCP)))
	if err == nil && (!parsed.HasPorts() || port < 1 || port > math.MaxUint16) {
		err = fmt.Errorf("%s %d is not a port", parsed, port)
	}
	if err != nil {
		d.warnf("%s has a port that is not in the matrix: %v", object, err)
		return claimKey{}, false
	}
	return claimKey{protocol: parsed, ports: matrix.Port(uint16(port))}, true
}

// declarer returns the container that declares a port, or "".
func (p *pod) declarer(key claimKey) string {
	for _, c := range p.containers {
		for _, declared := range c.Ports {
			if key.is(declared) {
				return c.Name
			}
		}
	}
	return ""
}

func (k claimKey) is(declared corev1.ContainerPort) bool {
	return declared.ContainerPort == int32(k.ports.Min) &&
		string(cmp.Or(declared.Protocol, corev1.ProtocolTCP)) == string(k.protocol)
}
