package derive

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// fromServices claims node ports and health-check node ports on every group, and the range that they come from.
func (d *deriver) fromServices() {
	var groups []string
	for _, group := range d.result.Groups {
		groups = append(groups, group.Name)
	}
	for _, service := range d.snapshot.Services {
		object := "Service " + service.Namespace + "/" + service.Name
		claim := func(protocol corev1.Protocol, port int32, path matrix.Path, what string) {
			if port == 0 {
				return
			}
			if key, valid := d.newKey(object, protocol, port); valid {
				key.reason = matrix.Reason{
					Owner:    matrix.Owner{Namespace: service.Namespace, Service: service.Name},
					Evidence: matrix.FromService, Path: path, Detail: what + " of " + object,
				}
				d.claim(key, "", groups...)
			}
		}
		for _, port := range service.Spec.Ports {
			claim(port.Protocol, port.NodePort, matrix.PathNAT, "node port")
		}
		claim(corev1.ProtocolTCP, service.Spec.HealthCheckNodePort, matrix.PathHost, "health-check node port")
	}

	if ports := d.snapshot.Profile.NodePorts; ports.Min > 0 {
		for _, protocol := range []matrix.Protocol{matrix.TCP, matrix.UDP} {
			d.claim(claimKey{protocol: protocol, ports: ports, reason: matrix.Reason{
				Owner: matrix.Owner{Service: "node ports"}, Evidence: matrix.FromService, Path: matrix.PathNAT,
				Optional: true, Detail: "the range from which Services take their node ports",
			}}, "", matrix.EveryGroup)
		}
	}
}
