package derive

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// fromEndpointSlices claims the ports of every endpoint, ready or not, that is a host-network pod or a node.
func (d *deriver) fromEndpointSlices() {
	nodeAt := map[netip.Addr]*node{}
	for _, n := range d.nodes {
		for _, address := range n.Status.Addresses {
			if ip, err := netip.ParseAddr(address.Address); err == nil {
				nodeAt[ip] = n
			}
		}
	}
	for i := range d.snapshot.EndpointSlices {
		slice := &d.snapshot.EndpointSlices[i]
		for _, endpoint := range slice.Endpoints {
			if p := d.podBehind(slice, endpoint); p != nil && p.Spec.HostNetwork {
				d.fromPodEndpoint(slice, p)
				continue
			}
			for _, address := range endpoint.Addresses {
				if ip, err := netip.ParseAddr(address); err == nil && nodeAt[ip] != nil {
					d.fromNodeEndpoint(slice, nodeAt[ip])
				}
			}
		}
	}
}

func (d *deriver) podBehind(slice *discoveryv1.EndpointSlice, endpoint discoveryv1.Endpoint) *pod {
	ref := endpoint.TargetRef
	if ref == nil || ref.Kind != "Pod" {
		return nil
	}
	if ref.Namespace == "" {
		return d.podByName[slice.Namespace+"/"+ref.Name]
	}
	return d.podByName[ref.Namespace+"/"+ref.Name]
}

func (d *deriver) fromPodEndpoint(slice *discoveryv1.EndpointSlice, p *pod) {
	if p.finished() {
		return
	}
	for _, key := range d.sliceKeys(slice) {
		container := p.declarer(key)
		key.reason.Owner.Pod, key.reason.Owner.Container = p.workload, container
		key.unreachable = d.whyUnreachable(p, container, key)
		d.claim(key, p.Spec.NodeName, d.groupsOf(p)...)

		// The pod's own declaration would otherwise make every optional port required.
		port := podPort{p, key.protocol, key.ports}
		soFar, seen := d.optional[port]
		d.optional[port] = key.reason.Optional && (soFar || !seen)
	}
}

func (d *deriver) fromNodeEndpoint(slice *discoveryv1.EndpointSlice, n *node) {
	for _, key := range d.sliceKeys(slice) {
		owner := key.reason.Owner
		key.unreachable = d.knownUnreachable(owner.Namespace, owner.Service, key)
		d.claim(key, n.Name, n.group)
		if owner.Namespace == "default" && owner.Service == "kubernetes" {
			d.expect(key, n)
		}
	}
}

func (d *deriver) sliceKeys(slice *discoveryv1.EndpointSlice) []claimKey {
	object := "EndpointSlice " + slice.Namespace + "/" + slice.Name
	service := slice.Labels[discoveryv1.LabelServiceName]
	detail := "endpoint of Service " + slice.Namespace + "/" + service
	if service == "" {
		detail = "endpoint in " + object
	}
	label, labelled := slice.Labels["optional"]

	var keys []claimKey
	for _, port := range slice.Ports {
		if port.Port == nil {
			d.warnf("%s names no port number, so whatever it serves on the nodes is not in the matrix", object)
			continue
		}
		if key, valid := d.newKey(object, ptr.Deref(port.Protocol, corev1.ProtocolTCP), *port.Port); valid {
			key.reason = matrix.Reason{
				Owner: matrix.Owner{Namespace: slice.Namespace, Service: service}, Evidence: matrix.FromEndpointSlice,
				Path: matrix.PathHost, Optional: labelled && !strings.EqualFold(label, "false"), Detail: detail,
			}
			keys = append(keys, key)
		}
	}
	return keys
}
