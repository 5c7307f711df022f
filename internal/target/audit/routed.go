package audit

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Routed is what crosses a perimeter beside the rows, where pods have addresses of the cloud's own network. A matrix
// speaks only of nodes, but the rules in front of a node then see its pods' traffic too.
type Routed struct {
	// Networks holds the nodes and the pods.
	Networks []netip.Prefix
	// Served is the kubelets' ports and those of the Services' endpoints. A managed control plane calls kubelets and
	// webhooks there, and load balancers the pods, from places that no object of the cluster shows.
	Served []Traffic
}

const kubeletPort = 10250

func routedOf(snapshot *cluster.Snapshot) *Routed {
	isAmazons := func(pod corev1.Pod) bool {
		return pod.Namespace == metav1.NamespaceSystem &&
			slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "aws-node" })
	}
	if d := snapshot.Profile.Distribution; d != "eks" && d != "gke" && !slices.ContainsFunc(snapshot.Pods, isAmazons) {
		return nil
	}
	blocks, ports := map[netip.Prefix]bool{}, map[matrix.Protocol][]matrix.PortRange{}
	locate := func(text string) {
		if address, err := netip.ParseAddr(text); err == nil {
			blocks[blockAround(address)] = true
		}
	}
	ports[matrix.TCP] = []matrix.PortRange{matrix.Port(kubeletPort)}
	for i := range snapshot.Nodes {
		status := &snapshot.Nodes[i].Status
		if port := status.DaemonEndpoints.KubeletEndpoint.Port; port > 0 {
			ports[matrix.TCP] = append(ports[matrix.TCP], matrix.Port(uint16(port)))
		}
		for _, entry := range status.Addresses {
			if entry.Type == corev1.NodeInternalIP {
				locate(entry.Address)
			}
		}
	}
	for i := range snapshot.EndpointSlices {
		slice, ofPods := &snapshot.EndpointSlices[i], false
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
				ofPods = true
				for _, text := range endpoint.Addresses {
					locate(text)
				}
			}
		}
		for _, port := range slice.Ports {
			protocol := matrix.TCP
			if port.Protocol != nil && *port.Protocol != "" {
				protocol = matrix.Protocol(*port.Protocol)
			}
			if ofPods && port.Port != nil && *port.Port > 0 && protocol.HasPorts() {
				ports[protocol] = append(ports[protocol], matrix.Port(uint16(*port.Port)))
			}
		}
	}
	r := &Routed{Networks: setOf(slices.Collect(maps.Keys(blocks))).Prefixes()}
	for _, protocol := range slices.Sorted(maps.Keys(ports)) {
		for _, span := range matrix.NewPortSet(ports[protocol]...).Ranges() {
			r.Served = append(r.Served, Traffic{protocol, span})
		}
	}
	return r
}

// blockAround returns the widest block of a VPC that can hold an address, since no object names the real one.
func blockAround(address netip.Addr) netip.Prefix {
	if address.Is4() {
		return netip.PrefixFrom(address, 16).Masked()
	}
	return netip.PrefixFrom(address, 56).Masked()
}

// addRouted requires nothing, since it is not known who talks to whom. It keeps what may be in use from being excess.
func (c Cluster) addRouted(needs *Needs) {
	if c.Routed == nil {
		return
	}
	inside := c.seenByPerimeter(matrix.SourceCluster).May.Union(Peers{Networks: c.Routed.Networks})
	*needs = needs.Tolerate(inside)
	for _, subject := range needs.Subjects {
		for _, t := range c.Routed.Served {
			needs.List = append(needs.List, &Need{
				Row: matrix.Flow{Group: subject, Protocol: t.Protocol, Ports: t.Ports}, May: inside, Optional: true,
				Doubt: "a kubelet or a pod serves it, perhaps to a managed control plane or a load balancer",
			})
		}
	}
	needs.Unchecked = append(needs.Unchecked, "the pods have addresses of the cloud's network, so they need rules of "+
		"their own, as does a managed control plane's way to kubelets and webhooks: those are neither checked nor written")
}
