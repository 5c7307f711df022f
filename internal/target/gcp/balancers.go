package gcp

import (
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// probers is where health checks come from. Those of some kinds of load balancer also come from moreProbers.
var (
	probers     = []string{"130.211.0.0/22", "35.191.0.0/16"}
	moreProbers = []string{"209.85.152.0/22", "209.85.204.0/22", "2600:1901:8001::/48", "2600:2d00:1:b029::/64"}
)

// machineConfigPort is reached through a load balancer that keeps its clients' addresses, and probes another port.
const machineConfigPort = 22623

// splitBalancers narrows what is required for the catalog's load balancers, which stand for the cluster and all of
// Google's probers alike. The installer and the cloud controller open a health port to probers alone, so a healthy
// cluster would fail. The other sources stay, as optional.
func splitBalancers(m matrix.Matrix) matrix.Matrix {
	flows := slices.Clone(m.Flows())
	for i, flow := range flows {
		flows[i].Reasons = nil
		for _, reason := range flow.Reasons {
			if used, is := usedSources(flow, reason.Sources.List()); is && !reason.Optional {
				required := reason
				required.Sources, reason.Optional = used, true
				flows[i].Reasons = append(flows[i].Reasons, required)
			}
			flows[i].Reasons = append(flows[i].Reasons, reason)
		}
	}
	return matrix.New(flows...)
}

func usedSources(flow matrix.Flow, sources []string) (_ matrix.Sources, ofBalancer bool) {
	all, used := slices.Concat(probers, moreProbers, []string{matrix.SourceCluster}), probers
	if flow.Ports == matrix.Port(machineConfigPort) {
		used = []string{matrix.SourceCluster}
	}
	narrowed, err := matrix.ParseSources(strings.Join(slices.Concat(without(sources, all), used), ","))
	return narrowed, err == nil && len(without(all, sources)) == 0
}
