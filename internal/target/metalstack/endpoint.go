package metalstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	// serverPort is the API's port in a matrix, and providerPort that of an endpoint that the provider fills in.
	serverPort   = 6443
	providerPort = 443
)

// endpoint is where clients find the cluster's API. Its address is outside the node network, so the nodes' own
// connections leave through the firewall and come in again.
type endpoint struct {
	// address is not valid if the files give none, or a name.
	address netip.Addr
	port    uint16
	// assumed is set if the files hold no cluster, and port is the matrix's.
	assumed bool
}

func isTCP(row matrix.Flow, port uint16) bool {
	return row.Protocol == matrix.TCP && row.Ports.Contains(matrix.Port(port))
}

func (f *firewall) endpoint(c audit.Cluster) (e endpoint) {
	var host string
	for _, o := range append(objects{f.cluster}, f.capiClusters()...) {
		if o != nil {
			port, _ := strconv.ParseUint(o.text("spec", "controlPlaneEndpoint", "port"), 10, 16)
			e.port = cmp.Or(e.port, uint16(port))
			host = cmp.Or(host, o.text("spec", "controlPlaneEndpoint", "host"), o.text("spec", "controlPlaneIP"))
		}
	}
	e.address, _ = netip.ParseAddr(host)
	e.assumed = e.port == 0 && f.cluster == nil
	if e.assumed && slices.ContainsFunc(c.Matrix.Flows(), func(row matrix.Flow) bool { return isTCP(row, serverPort) }) {
		e.port = serverPort
	}
	e.port = cmp.Or(e.port, providerPort)
	return e
}

func endpointRow(group string, port uint16) matrix.Flow {
	return matrix.Flow{
		Direction: matrix.Ingress, Group: group, Protocol: matrix.TCP, Ports: matrix.Port(port),
		Reasons: []matrix.Reason{{Owner: matrix.Owner{Service: "control-plane-endpoint"}}},
	}
}

// clients returns the needs of the API's clients at the endpoint's port, of which a matrix of nodes knows nothing.
// The denies that count for them are those of the server's port, and not those of a node's port of that number.
func (e endpoint) clients(needs audit.Needs) (list []*audit.Need) {
	for _, server := range needs.List {
		if !isTCP(server.Row, serverPort) || isTCP(server.Row, e.port) {
			continue
		}
		need := *server
		for _, d := range needs.Of(need.Row.Group).Denied {
			if isTCP(d.Row, serverPort) {
				gone := d.From.Networks
				if d.Row.DeniesTheRest() && !need.Own {
					gone = matrix.Everywhere()
				}
				for _, peers := range []*audit.Peers{&need.Must, &need.Open, &need.May} {
					peers.Networks = audit.Subtract(peers.Networks, gone)
				}
			}
		}
		need.Row, need.Own = endpointRow(need.Row.Group, e.port), true
		list = append(list, &need)
	}
	return list
}

// ports returns the ports that may be the endpoint's.
func (e endpoint) ports() []uint16 {
	if e.assumed && e.port != providerPort {
		return []uint16{e.port, providerPort}
	}
	return []uint16{e.port}
}

func (e endpoint) isExcess(f matrix.Finding) bool {
	return f.Kind == matrix.Excess && f.Protocol == matrix.TCP &&
		slices.ContainsFunc(e.ports(), func(port uint16) bool { return f.MinPort <= port && port <= f.MaxPort })
}

// keeping adds to the needs whoever some rules admit to a port that may be the endpoint's. No file says from which
// address the nodes come back in, and a cluster that has lost its API cannot mend its firewall.
func (e endpoint) keeping(needs audit.Needs, sets []*ruleSet) audit.Needs {
	for _, port := range e.ports() {
		if from := admitted(sets, port); !from.Empty() {
			for _, subject := range needs.Subjects {
				need := &audit.Need{Row: endpointRow(subject, port), Must: from, Open: from, May: from, Own: true}
				needs.List = append(slices.Clip(needs.List), need)
			}
		}
	}
	return needs
}

func (r *rule) hasTCP(port uint16) bool {
	return slices.ContainsFunc(r.traffic, func(t audit.Traffic) bool {
		return t.Protocol == matrix.TCP && t.Ports.Contains(matrix.Port(port))
	})
}

func admitted(sets []*ruleSet, port uint16) (from audit.Peers) {
	for _, set := range sets {
		for _, r := range set.ingress {
			if r.hasTCP(port) {
				from = from.Union(audit.Peers{Networks: r.networks})
			}
		}
	}
	return from
}

func (e endpoint) reachedBy(egress *rule) bool {
	holds := func(n netip.Prefix) bool { return !e.address.IsValid() || n.Contains(e.address) }
	return egress.hasTCP(e.port) && (slices.ContainsFunc(egress.networks, holds) || egress.byName && !e.address.IsValid())
}

// warnOfCutOff follows a node's way to its own API: out, and in again.
func (f *firewall) warnOfCutOff(e endpoint, v *finding.Verdict) {
	const cutOff = "a self-managed cluster would be cut off from its own API, and could not mend its firewall"
	port := fmt.Sprintf("the TCP port %d", e.port)
	if e.assumed {
		port += fmt.Sprintf(" (no %s in the files gives the API's, and the provider's default is %d)",
			kindCluster, providerPort)
		v.Notef("the way to the cluster's API is checked for %s", port)
	}
	sets := f.inForce()
	if !slices.ContainsFunc(sets, func(s *ruleSet) bool { return slices.ContainsFunc(s.egress, e.reachedBy) }) {
		v.Warnf("%s: no egress rule allows %s to the control plane's address", cutOff, port)
	}
	for _, s := range f.services {
		if f.controlled() && s.isAt(e.address) {
			sets = append(sets, s.ruleSet)
		}
	}
	if from := admitted(sets, e.port); from.Empty() {
		v.Warnf("%s: no ingress rule allows %s", cutOff, port)
	} else if !slices.ContainsFunc(from.Networks, func(n netip.Prefix) bool { return n.Bits() == 0 }) {
		v.Warnf("%s, unless %s holds the addresses from which its nodes come to %s", cutOff, from, port)
	}
}
