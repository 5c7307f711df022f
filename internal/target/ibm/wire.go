package ibm

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// wireRule is a rule in IBM's JSON.
type wireRule struct {
	ID        string  `json:"id,omitempty"`
	Href      string  `json:"href,omitempty"`
	Direction string  `json:"direction"`
	IPVersion string  `json:"ip_version"`
	Protocol  string  `json:"protocol"`
	PortMin   *uint16 `json:"port_min,omitempty"`
	PortMax   *uint16 `json:"port_max,omitempty"`
	Type      *uint8  `json:"type,omitempty"`
	Code      *uint8  `json:"code,omitempty"`
	Remote    wireEnd `json:"remote"`
	Local     wireEnd `json:"local,omitzero"`
}

type wireEnd struct {
	CIDR    string `json:"cidr_block,omitempty"`
	Address string `json:"address,omitempty"`
	reference
}

func (e wireEnd) network() (network netip.Prefix, err error) {
	if text := cmp.Or(e.CIDR, e.Address); text != "" {
		return audit.ParseNetwork(text)
	}
	return network, nil
}

var word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_:.-]*$`)

// checkWords keeps what goes into a command from being taken for a flag.
func checkWords(words ...string) error {
	for _, text := range words {
		if text != "" && !word.MatchString(text) {
			return fmt.Errorf("%q is neither an ID nor a name that IBM Cloud would give", text)
		}
	}
	return nil
}

func (w wireRule) rule() (r rule, err error) {
	r = rule{
		id: w.ID, direction: strings.ToLower(w.Direction), protocol: strings.ToLower(w.Protocol),
		ports: audit.AllPorts, peer: w.Remote.reference,
	}
	switch {
	case r.direction != inbound && r.direction != outbound:
		return r, fmt.Errorf("the direction %q is neither inbound nor outbound", w.Direction)
	case r.protocol == "":
		return r, errors.New("the rule has no protocol")
	case w.Remote == wireEnd{}:
		return r, errors.New("the rule has no remote")
	case r.protocol == "all":
		r.protocol = classic
	case r.hasPorts() && (w.PortMin == nil) != (w.PortMax == nil):
		return r, errors.New("the rule has only one of port_min and port_max")
	case r.hasPorts() && w.PortMin != nil:
		if r.ports = (matrix.PortRange{Min: *w.PortMin, Max: *w.PortMax}); r.ports.Min == 0 || r.ports.Min > r.ports.Max {
			return r, fmt.Errorf("%d to %d is not a range of ports", r.ports.Min, r.ports.Max)
		}
	case r.protocol == icmp && w.Type != nil && w.Code != nil:
		r.icmp = fmt.Sprintf("%d/%d", *w.Type, *w.Code)
	case r.protocol == icmp && w.Type != nil:
		r.icmp = fmt.Sprint(*w.Type)
	}
	if r.network, err = w.Remote.network(); err != nil {
		return r, fmt.Errorf("remote: %w", err)
	}
	if r.local, err = w.Local.network(); err != nil {
		return r, fmt.Errorf("local: %w", err)
	}
	if r.local.Bits() == 0 {
		r.local = netip.Prefix{}
	}
	return r, checkWords(r.id, r.peer.key())
}

func (r rule) wire() wireRule {
	w := wireRule{Direction: r.direction, IPVersion: "ipv4", Protocol: r.protocol, Remote: wireEnd{reference: r.peer}}
	if r.network.IsValid() {
		w.Remote.CIDR = r.network.String()
	}
	if r.hasPorts() {
		w.PortMin, w.PortMax = new(r.ports.Min), new(r.ports.Max)
	}
	return w
}
