package sockets

import (
	_ "embed"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

//go:embed read.sh
var script string

const heading = "==== commatrix section "

// Protocols lists the protocols whose sockets are read.
var Protocols = []matrix.Protocol{matrix.TCP, matrix.UDP, matrix.SCTP}

// Reading is one node's listening sockets at one moment.
type Reading struct {
	Sockets []Socket
	// Raw holds what ss printed.
	Raw map[matrix.Protocol]string
	// Headings holds the nodes that saved files named, where the user gave them as this node's.
	Headings []string
	// onLo holds the addresses of the loopback device, where they could be read.
	onLo []netip.Addr
}

// parseOutput reads what read.sh printed.
func parseOutput(output string) (Reading, error) {
	sections := map[string]string{}
	for _, section := range strings.Split("\n"+output, "\n"+heading) {
		name, body, _ := strings.Cut(section, "\n")
		sections[name] = body
	}
	if _, whole := sections["end"]; !whole {
		return Reading{}, errors.New("the output of ss was cut off")
	}

	reading := Reading{Raw: map[matrix.Protocol]string{}}
	for _, word := range strings.Fields(sections["lo"]) {
		if network, err := netip.ParsePrefix(word); err == nil {
			reading.onLo = append(reading.onLo, network.Addr())
		}
	}
	cgroups := parseCgroups(sections["cgroups"])
	for _, protocol := range Protocols {
		reading.Raw[protocol] = sections[string(protocol)]
		found, err := Parse(reading.Raw[protocol], protocol)
		if err != nil {
			return Reading{}, err
		}
		if protocol == matrix.TCP && len(found) == 0 {
			return Reading{}, errors.New("ss shows no TCP listener, not even the kubelet, so it cannot see the node")
		}
		reading.Sockets = append(reading.Sockets, found...)
	}
	for _, socket := range reading.Sockets {
		for i, p := range socket.Processes {
			socket.Processes[i].Cgroup = cgroups[p.PID]
		}
	}
	reading.markNFS()
	return reading, nil
}

// parseCgroups picks one path for each process. Under cgroup v1 it has several, and the longest says the most.
func parseCgroups(text string) map[int]string {
	cgroups := map[int]string{}
	for line := range strings.Lines(text) {
		number, entry, _ := strings.Cut(strings.TrimSpace(line), " ")
		pid, err := strconv.Atoi(number)
		if fields := strings.SplitN(entry, ":", 3); err == nil && len(fields) == 3 && len(fields[2]) > len(cgroups[pid]) {
			cgroups[pid] = fields[2]
		}
	}
	return cgroups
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
