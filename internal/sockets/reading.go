package sockets

import (
	_ "embed"
	"errors"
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

// Listener returns a socket that takes one of the ports from outside the node.
func (r Reading) Listener(protocol matrix.Protocol, ports matrix.PortRange) (Socket, bool) {
	for _, s := range r.Sockets {
		if s.Protocol == protocol && ports.Contains(matrix.Port(s.Port)) && !s.Loopback() {
			return s, true
		}
	}
	return Socket{}, false
}
