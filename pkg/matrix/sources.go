package matrix

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// The sources that are neither a node group nor a network.
const (
	// SourceAny is every address, the Internet included.
	SourceAny = "any"
	// SourceCluster is the cluster's nodes and pods, and the addresses that its network plugin uses.
	SourceCluster = "cluster"
	// SourceLocal is the node itself and its pods: the port listens widely, but has no other clients.
	SourceLocal = "local"
)

// Sources is who may start a flow: any of SourceAny, SourceCluster, SourceLocal, names of node groups, and networks.
// The zero value states nothing. Values can be compared with ==.
type Sources struct {
	text string // sorted, and joined with commas
}

var groupSource = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,252}$`)

// ParseSources reads a list such as "master, 10.0.0.0/8". An address stands for a network of one.
func ParseSources(text string) (Sources, error) {
	var list []string
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) }) {
		source := strings.ToLower(item)
		if address, err := netip.ParseAddr(source); err == nil && address.Zone() == "" {
			source = fmt.Sprintf("%s/%d", address, address.BitLen())
		}
		network, err := netip.ParsePrefix(source)
		switch {
		case err == nil:
			list = append(list, unmapped(network).String())
		// Digits, dots and dashes alone are a mistyped address or a range of them, not a name.
		case groupSource.MatchString(source) && strings.Trim(source, "0123456789.-") != "":
			list = append(list, source)
		default:
			return Sources{}, fmt.Errorf("source %q is not any, cluster, local, a node group or a network "+
				"such as 10.0.0.0/8", item)
		}
	}
	return sourcesOf(list), nil
}

func sourcesOf(list []string) Sources {
	if slices.Contains(list, SourceAny) {
		return Sources{SourceAny}
	}
	slices.Sort(list)
	return Sources{strings.Join(slices.Compact(list), ",")}
}

// List returns the sources in sorted order. A network is in CIDR form, so only it has a slash.
func (s Sources) List() []string {
	if s.text == "" {
		return nil
	}
	return strings.Split(s.text, ",")
}

// Union returns the sources of both.
func (s Sources) Union(other Sources) Sources { return sourcesOf(append(s.List(), other.List()...)) }

// String returns what ParseSources reads. It is empty if nothing is stated.
func (s Sources) String() string { return s.text }

// Equal is ==, for comparers such as go-cmp that do not look at unexported fields.
func (s Sources) Equal(other Sources) bool { return s == other }
