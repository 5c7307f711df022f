package derive

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/catalog"
	"github.com/commatrix-tests/commatrix-tests/internal/cmdline"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// fromCatalog claims what the API cannot show.
func (d *deriver) fromCatalog() {
	profile := d.snapshot.Profile
	if profile.Distribution == cluster.Kubernetes || profile.Distribution == cluster.MicroShift {
		d.warnf("the catalog knows only the usual host services of this distribution (%s): check the nodes' sockets "+
			"before applying rules", profile.Distribution)
	}
	if profile.NetworkType != "" && profile.NetworkType != "OVNKubernetes" {
		d.warnf("the catalog may not know the tunnels of the network plugin %s: check the nodes' sockets before "+
			"applying rules", profile.NetworkType)
	}
	// An empty pool's first node is the cluster's second, at least.
	grown := profile
	grown.Topology = cluster.MultiNode
	for _, entry := range catalog.Get().Services {
		if entry.When.Workload != "" {
			if entry.When.HoldsOn(profile) {
				d.fromWorkloadEntry(entry)
			}
			continue
		}
		for _, n := range d.nodes {
			holds := entry.When.HoldsOn(profile)
			if n.imagined {
				holds = entry.When.HoldsOn(grown)
			}
			if holds && entry.When.HoldsForRoles(n.roles) {
				d.fromNodeEntry(entry, n)
			}
		}
	}
}

func (d *deriver) fromNodeEntry(entry catalog.Entry, n *node) {
	for _, key := range entryKeys(entry) {
		if port := n.Status.DaemonEndpoints.KubeletEndpoint.Port; entry.KubeletPort && port > 0 && port <= math.MaxUint16 {
			key.ports = matrix.Port(uint16(port))
		}
		d.claim(key, n.Name, n.group)
		if !entry.Unseen {
			d.expect(key, n)
		}
	}
}

func (d *deriver) fromWorkloadEntry(entry catalog.Entry) {
	for _, p := range d.pods {
		if !p.Spec.HostNetwork || !entry.When.HoldsForWorkload(p.Namespace, p.workload) {
			continue
		}
		var server corev1.Container
		if i := slices.IndexFunc(p.containers, func(c corev1.Container) bool { return c.Name == entry.Name }); i >= 0 {
			server = p.containers[i]
		}
		moved, err := matrix.ParsePortRange(cmdline.Parse(server.Command, server.Args).Value(entry.PortFlag))
		for _, key := range entryKeys(entry) {
			if entry.PortFlag != "" && err == nil {
				key.ports = moved
			}
			key.reason.Owner = p.owner(server.Name)
			key.reason.Owner.Service = entry.Name
			key.unreachable = d.whyUnreachable(p, server.Name, key)
			d.claim(key, p.Spec.NodeName, d.groupsOf(p)...)
			if !entry.Unseen {
				d.expect(key, d.nodeByName[p.Spec.NodeName])
			}
		}
	}
}

func entryKeys(entry catalog.Entry) []claimKey {
	var keys []claimKey
	for _, ports := range entry.Ports {
		keys = append(keys, claimKey{protocol: ports.Protocol, ports: ports.Ports, reason: matrix.Reason{
			Owner: matrix.Owner{Service: entry.Name}, Evidence: matrix.FromCatalog, Path: matrix.PathHost,
			Optional: entry.Optional, Detail: entry.Why,
		}})
	}
	return keys
}
