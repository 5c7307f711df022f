package derive

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/commatrix-tests/commatrix-tests/internal/catalog"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// fromEndpointSlices claims the ports of every endpoint, ready or not, that is a host-network pod or a node.
func (d *deriver) fromEndpointSlices() {
	// Nodes can share an address: a virtual one, or the one of a private network on each.
	nodesAt := map[string][]*node{}
	for _, n := range d.nodes {
		for _, address := range n.Status.Addresses {
			if key := canonical(address.Address); !slices.Contains(nodesAt[key], n) {
				nodesAt[key] = append(nodesAt[key], n)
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
			// Its address may be on an interface that the node does not report.
			if ref := endpoint.TargetRef; ref != nil && ref.Kind == "Node" && d.nodeByName[ref.Name] != nil {
				d.fromNodeEndpoint(slice, d.nodeByName[ref.Name])
				continue
			}
			for _, address := range endpoint.Addresses {
				if nodes := nodesAt[canonical(address)]; len(nodes) > 0 {
					d.fromNodeEndpoint(slice, nodes...)
				}
			}
		}
	}
}

// canonical returns one spelling of an IP address or a host name.
func canonical(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.Unmap().String()
	}
	return strings.ToLower(strings.TrimSuffix(address, "."))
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
		port := workloadPort{p.String(), key.protocol, key.ports}
		soFar, seen := d.optional[port]
		d.optional[port] = key.reason.Optional && (soFar || !seen)
	}
}

// fromNodeEndpoint claims a slice's ports on all the nodes that one of its endpoints may mean.
func (d *deriver) fromNodeEndpoint(slice *discoveryv1.EndpointSlice, nodes ...*node) {
	for _, key := range d.sliceKeys(slice) {
		owner := key.reason.Owner
		key.unreachable = d.knownUnreachable(key, func(c catalog.Condition) bool {
			return c.HoldsForService(owner.Namespace, owner.Service)
		})
		for _, n := range nodes {
			d.claim(key, n.Name, n.group)
		}
		if owner.Namespace == "default" && owner.Service == "kubernetes" && len(nodes) == 1 {
			d.expect(key, nodes[0])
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
