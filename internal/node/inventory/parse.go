package inventory

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var process = regexp.MustCompile(`\("(.*?)",pid=(\d+),(?:tid=\d+,)?fd=\d+\)`)

// Parse reads what "ss -Hlnp" prints for one protocol. A line that cannot be read is an error, since the socket on it
// might be the one that matters.
func Parse(text string, protocol matrix.Protocol) ([]Socket, error) {
	var found []Socket
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		socket, listens, err := parseLine(line, protocol)
		if err != nil {
			return nil, fmt.Errorf("line %d of the %s sockets: %w: %q", i+1, protocol, err, strings.TrimSpace(line))
		}
		if listens {
			found = append(found, socket)
		}
	}
	return found, nil
}

func parseLine(line string, protocol matrix.Protocol) (socket Socket, listens bool, err error) {
	const state, local, columns = 0, 3, 5
	fields := strings.Fields(line)
	// A raw socket that is connected takes new flows all the same.
	if len(fields) < columns || !slices.Contains([]string{"LISTEN", "UNCONN"}, fields[state]) && protocol != wire.RawIP {
		return Socket{}, false, errors.New(`not a listening socket, as "ss -tulpnw" would print it`)
	}
	socket, err = parseLocal(fields[local])
	socket.Protocol = protocol
	for _, match := range process.FindAllStringSubmatch(line, -1) {
		pid, _ := strconv.Atoi(match[2])
		if !slices.ContainsFunc(socket.Processes, func(p Process) bool { return p.PID == pid }) {
			socket.Processes = append(socket.Processes, Process{Name: match[1], PID: pid})
		}
	}
	if protocol == wire.RawIP {
		return rawSocket(socket, err)
	}
	// ss also catches a socket that is not bound yet, and a TCP connection in the moment that it closes.
	closing := protocol == matrix.TCP && fields[state] == "UNCONN"
	return socket, socket.Port != 0 && !closing, err
}

// rawSocket takes the protocol from where ss prints a port. Those that healthy nodes are full of receive nothing that
// the rules could cut: ICMP always passes, 255 only sends, and TCP and UDP have their own sockets.
func rawSocket(s Socket, err error) (Socket, bool, error) {
	if s.Port > math.MaxUint8 {
		return s, false, errors.New("the protocol of a raw socket is not a number up to 255")
	}
	number := uint8(s.Port)
	s.Protocol, s.Port = matrix.ProtocolOf(number), 0
	idle := number == 0 || number == math.MaxUint8 || s.Protocol == matrix.ICMP || s.Protocol == matrix.ICMPv6
	return s, !idle && !s.Protocol.HasPorts(), err
}

// parseLocal reads "*:22", "0.0.0.0:22", "[::]:22", "10.0.0.1%eth0:68" and "[fe80::1]%eth0:546".
func parseLocal(text string) (Socket, error) {
	colon := strings.LastIndex(text, ":")
	if colon < 0 {
		return Socket{}, errors.New("the local address has no port")
	}
	var socket Socket
	if text[colon+1:] != "*" {
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil {
			return Socket{}, errors.New("the local port is not a number, as it is with ss -n")
		}
		socket.Port = uint16(port)
	}
	host, device, _ := strings.Cut(text[:colon], "%")
	socket.Device = strings.TrimSuffix(device, "]")
	if host == "*" {
		return socket, nil
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		return Socket{}, errors.New("the local address is not an IP address")
	}
	socket.Address = address.Unmap()
	return socket, nil
}
