package aws

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// permission is EC2's IpPermission: every source of one protocol and range.
type permission struct {
	Protocol    target.Scalar `json:"IpProtocol"`
	FromPort    *int          `json:",omitempty"`
	ToPort      *int          `json:",omitempty"`
	IPv4        []source      `json:"IpRanges,omitempty"`
	IPv6        []source      `json:"Ipv6Ranges,omitempty"`
	PrefixLists []source      `json:"PrefixListIds,omitempty"`
	Groups      []source      `json:"UserIdGroupPairs,omitempty"`
}

// source is an item of any of a permission's four lists.
type source struct {
	IPv4        string        `json:"CidrIp,omitempty"`
	IPv6        string        `json:"CidrIpv6,omitempty"`
	PrefixList  string        `json:"PrefixListId,omitempty"`
	Group       string        `json:"GroupId,omitempty"`
	Account     target.Scalar `json:"UserId,omitempty"`
	Description target.Scalar `json:",omitempty"`
}

// identifier keeps the CLI from taking an ID for a flag, or for a file:// that it is to read.
var identifier = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:._-]*$`)

func checkID(what, id string) error {
	if !identifier.MatchString(id) {
		return fmt.Errorf("%s %q is not an ID such as sg-0123456789abcdef0", what, id)
	}
	return nil
}

func (p permission) entries() (entries []entry, err error) {
	traffic, err := p.traffic()
	if err != nil {
		return nil, err
	}
	for _, s := range slices.Concat(p.IPv4, p.IPv6, p.PrefixLists, p.Groups) {
		e := entry{grant: traffic, account: string(s.Account), description: string(s.Description)}
		switch {
		case s.IPv4+s.IPv6 != "":
			e.network, err = audit.ParseNetwork(s.IPv4 + s.IPv6)
		case s.PrefixList != "":
			e.prefixList, err = s.PrefixList, checkID("PrefixListId", s.PrefixList)
		case s.Group != "":
			e.group, err = s.Group, checkID("GroupId", s.Group)
		default:
			err = errors.New("a source has no network, PrefixListId or GroupId")
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// traffic returns a grant that has no source yet.
func (p permission) traffic() (g grant, err error) {
	g = grant{protocol: audit.AnyProtocol, from: -1, to: -1}
	if p.Protocol == "-1" || strings.EqualFold(string(p.Protocol), "all") {
		return g, nil
	}
	if g.protocol, err = audit.ParseProtocol(string(p.Protocol)); err != nil {
		return g, fmt.Errorf("IpProtocol: %w", err)
	}
	ranged := p.FromPort != nil && p.ToPort != nil
	switch g.protocol {
	case matrix.TCP, matrix.UDP:
		if !ranged {
			return g, fmt.Errorf("a %s rule needs both FromPort and ToPort", g.protocol)
		}
		if g.from, g.to = *p.FromPort, *p.ToPort; g.from < 0 || g.from > g.to || g.to > int(audit.AllPorts.Max) {
			return g, fmt.Errorf("FromPort %d and ToPort %d are not a range within 0-65535", g.from, g.to)
		}
	case matrix.ICMP, matrix.ICMPv6:
		if ranged {
			g.from, g.to = *p.FromPort, *p.ToPort
		}
	}
	return g, nil
}

// permissionsOf writes entries as the CLI takes them, with those of one protocol and range together.
func permissionsOf(entries []entry) []permission {
	list, places := []permission{}, map[grant]int{}
	for _, e := range entries {
		traffic := grant{protocol: e.protocol, from: e.from, to: e.to}
		if _, known := places[traffic]; !known {
			places[traffic], list = len(list), append(list, traffic.permission())
		}
		p, s := &list[places[traffic]], source{Description: target.Scalar(e.description)}
		switch {
		case e.group != "":
			s.Group, s.Account = e.group, target.Scalar(e.account)
			p.Groups = append(p.Groups, s)
		case e.network.Addr().Is4():
			s.IPv4 = e.network.String()
			p.IPv4 = append(p.IPv4, s)
		default: // a prefix list is in doubt, and so is never added or removed
			s.IPv6 = e.network.String()
			p.IPv6 = append(p.IPv6, s)
		}
	}
	return list
}

func (g grant) permission() permission {
	switch g.protocol {
	case audit.AnyProtocol:
		return permission{Protocol: "-1"}
	case matrix.TCP, matrix.UDP, matrix.ICMP, matrix.ICMPv6:
		protocol := target.Scalar(strings.ToLower(string(g.protocol)))
		return permission{Protocol: protocol, FromPort: new(g.from), ToPort: new(g.to)}
	}
	return permission{Protocol: target.Scalar(strconv.Itoa(int(g.protocol.Number())))}
}
