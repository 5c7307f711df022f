package nftable

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// ReadChain reads an input chain from the output of "nft --json --numeric list chain". Rules of other forms than ours
// and the existing tool's admit nothing here.
func ReadChain(listing []byte) (Loaded, error) {
	var parsed struct {
		Nftables []struct {
			Chain struct{ Policy string }
			Rule  rule
		}
	}
	if err := json.Unmarshal(listing, &parsed); err != nil {
		return Loaded{}, fmt.Errorf("reading nft's JSON: %w", err)
	}
	l := Loaded{Exists: true, Audit: true}
	for _, item := range parsed.Nftables {
		l.Audit = l.Audit && item.Chain.Policy != "drop" && !item.Rule.has("drop") && !item.Rule.has("reject")
		if accept, restricted := item.Rule.accept(); len(accept.Ports) > 0 {
			l.Accepts = append(l.Accepts, accept)
			l.RestrictSources = l.RestrictSources || restricted && !strings.Contains(item.Rule.Comment, AlwaysEnforced)
		}
	}
	return l, nil
}

type rule struct {
	Comment string
	Expr    []statement
}

// statement is its kind with what that takes.
type statement map[string]json.RawMessage

// UnmarshalJSON leaves empty one that nft gives as text, as it does where it has no JSON for it.
func (s *statement) UnmarshalJSON(raw []byte) error {
	if raw[0] != '{' {
		return nil
	}
	return json.Unmarshal(raw, (*map[string]json.RawMessage)(s))
}

func (r rule) has(kind string) bool {
	return slices.ContainsFunc(r.Expr, func(s statement) bool { return s[kind] != nil })
}

// accept returns no ports unless all that the rule does is to accept some, from anyone or from certain addresses.
func (r rule) accept() (a Accept, restricted bool) {
	for _, statement := range r.Expr {
		var match struct {
			Op          string
			Left, Right operand
		}
		switch {
		case statement["counter"] != nil:
		case statement["accept"] != nil:
			if !restricted {
				for _, network := range matrix.Everywhere() {
					a.From = append(a.From, netipx.RangeOfPrefix(network))
				}
			}
			return a, restricted
		case json.Unmarshal(statement["match"], &match) != nil:
			return Accept{}, false
		case match.Left.Meta.Key == "iifname" && !a.ByInterface:
			a.ByInterface = true
		case match.Op != "==":
			return Accept{}, false
		case match.Left.Payload.Field == "saddr" && !restricted:
			a.From, restricted = match.Right.addresses(), true
		case match.Left.Payload.Field == "dport" && a.Protocol == "":
			if a.Protocol, _ = matrix.ParseProtocol(match.Left.Payload.Protocol); !a.Protocol.HasPorts() {
				return Accept{}, false
			}
			a.Ports = match.Right.ports()
		case match.Left.Meta.Key == "l4proto" && a.Protocol == "":
			if a.Protocol, _ = matrix.ParseProtocol(match.Right.text); a.Protocol == "" || a.Protocol.HasPorts() {
				return Accept{}, false
			}
			a.Ports = []matrix.PortRange{{}}
		default:
			return Accept{}, false
		}
	}
	return Accept{}, false
}

// operand is one side of a match: what is read of a packet, or a value, or a set of values.
type operand struct {
	Payload struct{ Protocol, Field string }
	Meta    struct{ Key string }

	text   string
	Range  [2]*operand
	Prefix struct {
		Addr netip.Addr
		Len  int
	}
	Set []operand
}

func (o *operand) UnmarshalJSON(raw []byte) error {
	if raw[0] != '{' {
		o.text = strings.Trim(string(raw), `"`)
		return nil
	}
	type fields operand
	return json.Unmarshal(raw, (*fields)(o))
}

// ends returns the first and the last of a range, which for a single value are the same.
func (o operand) ends() (first, last string) {
	return cmp.Or(o.Range[0], &o).text, cmp.Or(o.Range[1], &o).text
}

func (o operand) ports() (all []matrix.PortRange) {
	for _, item := range append(o.Set, o) {
		first, last := item.ends()
		if ports, err := matrix.ParsePortRange(first + "-" + last); err == nil {
			all = append(all, ports)
		}
	}
	return all
}

func (o operand) addresses() (all []netipx.IPRange) {
	for _, item := range append(o.Set, o) {
		first, last := item.ends()
		if addresses, err := netipx.ParseIPRange(first + "-" + last); err == nil {
			all = append(all, addresses)
		} else if item.Prefix.Addr.IsValid() {
			all = append(all, netipx.RangeOfPrefix(netip.PrefixFrom(item.Prefix.Addr, item.Prefix.Len)))
		}
	}
	return all
}
