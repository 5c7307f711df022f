package matrix

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Protocol is an IP protocol, by its upper-case name.
type Protocol string

// The protocols that a flow can have. Only TCP, UDP and SCTP have ports.
const (
	TCP  Protocol = "TCP"
	UDP  Protocol = "UDP"
	SCTP Protocol = "SCTP"
	IGMP Protocol = "IGMP"
	IPIP Protocol = "IPIP"
	ESP  Protocol = "ESP"
	VRRP Protocol = "VRRP"
)

var protocolNumbers = map[Protocol]uint8{IGMP: 2, IPIP: 4, TCP: 6, UDP: 17, ESP: 50, VRRP: 112, SCTP: 132}

// Protocols returns every protocol that a flow can have, by name.
func Protocols() []Protocol { return slices.Sorted(maps.Keys(protocolNumbers)) }

// ParseProtocol reads a protocol's name in any letter case.
func ParseProtocol(text string) (Protocol, error) {
	p := Protocol(strings.ToUpper(strings.TrimSpace(text)))
	if p.Number() == 0 {
		return "", fmt.Errorf("protocol %q is not one of TCP, UDP, SCTP, IGMP, IPIP, ESP and VRRP", text)
	}
	return p, nil
}

// Number returns the protocol's number in the IP header, or 0 if p is not a known protocol.
func (p Protocol) Number() uint8 { return protocolNumbers[p] }

// HasPorts reports whether the protocol has ports. Flows of the others have port 0.
func (p Protocol) HasPorts() bool { return p == TCP || p == UDP || p == SCTP }
