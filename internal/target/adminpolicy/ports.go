package adminpolicy

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var withPorts = []matrix.Protocol{matrix.TCP, matrix.UDP, matrix.SCTP}

// everyPort is what a group's last rule denies. A rule without ports would also drop ICMP and the rows of protocols
// such as ESP, which no rule can pass.
func everyPort() (all []audit.Traffic) {
	for _, protocol := range withPorts {
		all = append(all, audit.Traffic{Protocol: protocol, Ports: matrix.PortRange{Min: 1, Max: math.MaxUint16}})
	}
	return all
}

// openToPods returns a group's ports that any pod is a source of. A policy cannot tell pods apart by their node or
// their address, so a port that only some need is open to all, and reported.
func openToPods(c audit.Cluster, needs audit.Needs, group string, v *finding.Verdict) (list []audit.Traffic) {
	needs = needs.Of(group)
	pods := audit.Subtract(podsOf(c), nil) // joined once, since there is a subnet for each node
	everyPod := remembered(func(from audit.Peers) bool {
		return slices.Contains(from.Names, matrix.SourceCluster) || len(audit.Subtract(pods, from.Networks)) == 0
	})
	anyPod := remembered(func(from audit.Peers) bool { return somePod(c, from) })
	openings, closings := needs.Openings(), needs.Closings(pods)
	for _, closed := range closings {
		passed := []audit.Opening{closed} // no rule can name a protocol without ports
		if closed.Protocol.HasPorts() {
			passed = openings
		}
		for _, o := range passed {
			if shared, overlap := closed.Shared(o.Traffic); overlap && anyPod(o.From) {
				v.Failf(matrix.Excess, matrix.Flow{Group: group, Protocol: shared.Protocol, Ports: shared.Ports},
					"%s on %s is open to every pod, and to some or all of them %s", shared, group, decisionOn(needs, shared))
			}
		}
	}
	for _, protocol := range withPorts {
		var ranges []matrix.PortRange
		for _, o := range openings {
			if o.Protocol != protocol || !anyPod(o.From) {
				continue
			}
			if ranges = append(ranges, o.Ports); !everyPod(o.From) && !everyPod(withDenied(o, closings)) {
				var sources matrix.Sources
				for _, row := range o.Rows() {
					sources = sources.Union(row.Sources())
				}
				v.Failf(matrix.Excess, matrix.Flow{Group: group, Protocol: protocol, Ports: o.Ports},
					"%s on %s is open to every pod, and needed only from %s", o.Traffic, group, sources)
			}
		}
		open := matrix.NewPortSet(ranges...)
		for _, ports := range open.Ranges() {
			list = append(list, audit.Traffic{Protocol: protocol, Ports: ports})
		}
		for _, closed := range closings { // that needs no warning
			if closed.Protocol == protocol {
				ranges = append(ranges, closed.Ports)
			}
		}
		listed := c.Matrix.For(group).Union(c.Standby.For(group)).Ports(group, protocol)
		for _, ports := range listed.Subtract(matrix.NewPortSet(ranges...)).Ranges() {
			v.Warnf("%s on %s is closed to pods, since none of its sources is in the cluster",
				audit.Traffic{Protocol: protocol, Ports: ports}, group)
		}
	}
	return list
}

// remembered asks once of equal peers, which most openings have.
func remembered(ask func(audit.Peers) bool) func(audit.Peers) bool {
	answers := map[string]bool{}
	return func(from audit.Peers) bool {
		key := from.String()
		if _, known := answers[key]; !known {
			answers[key] = ask(from)
		}
		return answers[key]
	}
}

// somePod counts the nodes' addresses too, under which pods may reach other nodes.
func somePod(c audit.Cluster, from audit.Peers) bool {
	return len(from.Names) > 0 || len(c.Networks.Cluster) == 0 && !from.Empty() ||
		len(audit.Intersect(from.Networks, c.Networks.Cluster)) > 0
}

// decisionOn names the denies that speak of some traffic.
func decisionOn(needs audit.Needs, t audit.Traffic) string {
	var decisions []string
	for _, d := range needs.Denied {
		if _, overlap := d.Traffic().Shared(t); overlap {
			decisions = append(decisions, d.Decision())
		}
	}
	return strings.Join(decisions, "; ")
}

// withDenied returns an opening's senders with the pods that are denied all of it, which have a finding of their own.
func withDenied(o audit.Opening, closings []audit.Opening) audit.Peers {
	for _, closed := range closings {
		if closed.Protocol == o.Protocol && closed.Ports.Contains(o.Ports) {
			return o.From.Union(closed.From)
		}
	}
	return o.From
}

// podsOf returns networks that hold every pod.
func podsOf(c audit.Cluster) (pods []netip.Prefix) {
	for _, networks := range c.Networks.Local {
		pods = append(pods, networks...)
	}
	if len(pods) == 0 {
		pods = c.Networks.Cluster
	}
	if len(pods) == 0 {
		pods = matrix.Everywhere()
	}
	return pods
}

// portless ends a sentence with the matrix's protocols that have no ports.
func portless(c audit.Cluster) string {
	var names []string
	for _, row := range c.Matrix.Union(c.Standby).Flows() {
		if !row.Protocol.HasPorts() && !slices.Contains(names, string(row.Protocol)) {
			names = append(names, string(row.Protocol))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", on every group: the matrix's " + strings.Join(names, ", ") + " among them"
}
