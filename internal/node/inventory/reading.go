package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Protocols lists the protocols that have ports.
var Protocols = []matrix.Protocol{matrix.TCP, matrix.UDP, matrix.SCTP}

// Listings lists what ss is asked for.
var Listings = append(slices.Clone(Protocols), wire.RawIP)

// rawSCTP finds the socket of an SCTP stack in user space, which no row can be made for.
var rawSCTP = regexp.MustCompile(`(?m)^\S+(\s+\d+){2}\s+\S+:132\s`)

// Reading is all that one node receives at one moment.
type Reading struct {
	Sockets []Socket
	// Raw holds what ss printed, for each of Listings.
	Raw map[matrix.Protocol]string
	// Headings holds the nodes that saved files named, where the user gave them as this node's.
	Headings []string

	// ServiceAddresses is set if the node has the addresses of Services as its own, as it does under IPVS.
	ServiceAddresses bool
	// Notes says what else passes the rules, and Blind what could not be read.
	Notes, Blind []string

	// onLo holds the addresses of the loopback device, where they could be read.
	onLo []netip.Addr
}

// ReadingOf sorts out what the agent found. Its processes have no owners yet.
func ReadingOf(in wire.Inventory) (Reading, error) {
	r := Reading{Raw: maps.Clone(in.Sockets), onLo: in.OnLo, ServiceAddresses: in.ServiceAddresses, Blind: in.Blind}
	for _, protocol := range Listings {
		found, err := Parse(r.Raw[protocol], protocol)
		if err != nil {
			return Reading{}, err
		}
		if protocol == matrix.TCP && len(found) == 0 {
			return Reading{}, errors.New("ss shows no TCP listener, not even the kubelet, so it cannot see the node")
		}
		r.Sockets = append(r.Sockets, found...)
	}
	if rawSCTP.MatchString(r.Raw[wire.RawIP]) {
		r.Blind = append(slices.Clip(r.Blind), "a process takes SCTP through a raw socket, so its ports are not known")
	}
	if err := r.dropYoung(in.EarlierUDP); err != nil {
		return Reading{}, err
	}
	for _, receiver := range in.Kernel {
		r.addKernel(receiver)
	}
	for _, service := range in.Virtual {
		r.Sockets = append(r.Sockets, Socket{
			Protocol: service.Protocol, Address: service.Address.Addr(), Port: service.Address.Port(), Kernel: "IPVS",
			Early: true,
		})
	}
	slices.SortFunc(in.Flows, func(a, b wire.Flow) int { return a.Source.Compare(b.Source) })
	for i := range r.Sockets {
		s := &r.Sockets[i]
		for j, p := range s.Processes {
			s.Processes[j].Cgroup = longestPath(in.Cgroups[p.PID])
		}
		for _, flow := range in.Flows {
			if flow.Protocol == s.Protocol && flow.Port == s.Port && s.Serves(flow.Source) {
				s.Clients = append(s.Clients, flow)
			}
		}
	}
	r.markClients(in.Ephemeral)
	r.markNFS(in.WireGuard)
	for _, mark := range in.Proxied {
		r.Notes = append(r.Notes, fmt.Sprintf("routes packets with the mark %#x to a transparent proxy, which the rules "+
			"let pass", mark))
	}
	return r, nil
}

// dropYoung leaves out the UDP sockets that only seem to be the kernel's, from the saved text too.
func (r *Reading) dropYoung(earlierUDP string) error {
	earlier, err := Parse(earlierUDP, matrix.UDP)
	young := func(s Socket) bool {
		return s.Protocol == matrix.UDP && len(s.Processes) == 0 &&
			!slices.ContainsFunc(earlier, func(e Socket) bool { return e.Port == s.Port })
	}
	r.Sockets = slices.DeleteFunc(r.Sockets, young)
	r.Raw[matrix.UDP] = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(r.Raw[matrix.UDP])),
		func(line string) bool {
			socket, _, _ := parseLine(line, matrix.UDP)
			return young(socket)
		}), "")
	return err
}

// addKernel names the sockets that a tunnel or IPsec has, or adds one for it.
func (r *Reading) addKernel(receiver wire.KernelReceiver) {
	found := false
	for i, s := range r.Sockets {
		if s.Protocol == receiver.Protocol && s.Port == receiver.Port && !s.Loopback() && s.Protocol.HasPorts() {
			r.Sockets[i].Kernel, found = cmp.Or(s.Kernel, receiver.What), true
		}
	}
	if !found {
		r.Sockets = append(r.Sockets, Socket{Protocol: receiver.Protocol, Port: receiver.Port, Kernel: receiver.What})
	}
}

// longestPath picks one of a process's cgroups. Under cgroup v1 it has several, and the longest says the most.
func longestPath(cgroups string) (path string) {
	for line := range strings.Lines(cgroups) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && len(fields[2]) > len(path) {
			path = fields[2]
		}
	}
	return path
}

// hostedProxy is where a hosted cluster's nodes have their proxy to the API server, unless it was moved.
var hostedProxy = []netip.Addr{netip.MustParseAddr("172.20.0.1"), netip.MustParseAddr("fd00::1")}

// OnHostedNode returns the reading with the API proxy's socket taken as loopback: its address looks ordinary, but is
// on the loopback device. Elsewhere such an address may be a load balancer's, which does take traffic from outside.
func (r Reading) OnHostedNode() Reading {
	r.Sockets = slices.Clone(r.Sockets)
	for i, s := range r.Sockets {
		if slices.Contains(r.onLo, s.Address) || r.onLo == nil && slices.Contains(hostedProxy, s.Address) {
			r.Sockets[i].Device = "lo"
		}
	}
	return r
}

// Listener returns a socket that takes one of the ports from outside the node.
func (r Reading) Listener(protocol matrix.Protocol, ports matrix.PortRange) (Socket, bool) {
	for _, s := range r.Sockets {
		if s.Protocol == protocol && ports.Contains(matrix.Port(s.Port)) && !s.Loopback() {
			return s, true
		}
	}
	return Socket{}, false
}

// Exposed returns one socket for each port and holder that takes traffic from outside, and is not ours. It
// has the clients of all that it stands for.
func (r Reading) Exposed() []Socket {
	type identity struct {
		protocol matrix.Protocol
		port     uint16
		holder   string
		early    bool
	}
	var found []Socket
	places := map[identity]int{}
	for _, s := range r.Sockets {
		id := identity{s.Protocol, s.Port, s.Holder().Name, s.Early}
		switch same, known := places[id]; {
		case s.Loopback(), s.Ours():
		case !known:
			places[id], found = len(found), append(found, s)
		default:
			first := &found[same]
			first.Asking = first.Asking && s.Asking
			first.Clients = slices.Concat(first.Clients, slices.DeleteFunc(slices.Clone(s.Clients), func(c wire.Flow) bool {
				return slices.Contains(first.Clients, c)
			}))
		}
	}
	return found
}
