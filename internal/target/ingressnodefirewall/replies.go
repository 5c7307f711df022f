package ingressnodefirewall

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// ephemeral is the ports from which Linux opens connections by default. A stateless filter must let their replies in.
var ephemeral = matrix.PortRange{Min: 32768, Max: 60999}

// replies needs the ephemeral ports from the cluster, and has them opened to anyone, such as a registry or a resolver.
func replies(c audit.Cluster, opts target.Options) audit.Needs {
	sources, _ := matrix.ParseSources(matrix.SourceCluster) // a constant
	reasons := []matrix.Reason{{Owner: matrix.Owner{Service: "replies to the node's own connections"}, Sources: sources}}
	c.Standby, c.Matrix = matrix.Matrix{}, matrix.New(
		matrix.Flow{Direction: matrix.Ingress, Protocol: matrix.TCP, Ports: ephemeral, Reasons: reasons},
		matrix.Flow{Direction: matrix.Ingress, Protocol: matrix.UDP, Ports: ephemeral, Reasons: reasons})
	opts.RestrictSources = false
	return opts.Needs(c, audit.Interface)
}

func needsWithReplies(c audit.Cluster, opts target.Options) audit.Needs {
	needs := opts.Needs(c, audit.Interface)
	needs.List = append(needs.List, replies(c, opts).List...)
	return needs
}

// joinReplies makes one finding of the excess on the ephemeral ports, which takes two rules under every prefix. It
// cites the rule of the first.
func joinReplies(findings []matrix.Finding) (others []matrix.Finding) {
	type opened struct {
		matrix.Finding
		ports []matrix.PortRange
	}
	var bySource []opened
	for _, f := range findings {
		ports := matrix.PortRange{Min: f.MinPort, Max: f.MaxPort}
		if f.Kind != matrix.Excess || f.Protocol == matrix.SCTP || !ephemeral.Contains(ports) {
			others = append(others, f)
		} else if i := slices.IndexFunc(bySource, func(o opened) bool {
			return o.Group == f.Group && o.Protocol == f.Protocol && o.Source == f.Source
		}); i >= 0 {
			bySource[i].ports = append(bySource[i].ports, ports)
		} else {
			bySource = append(bySource, opened{f, []matrix.PortRange{ports}})
		}
	}
	var joined []matrix.Finding
	for _, o := range bySource {
		for _, ports := range matrix.NewPortSet(o.ports...).Ranges() {
			o.MinPort, o.MaxPort = ports.Min, ports.Max
			if i := slices.IndexFunc(joined, func(f matrix.Finding) bool {
				return f.Group == o.Group && f.Protocol == o.Protocol && f.MinPort == o.MinPort && f.MaxPort == o.MaxPort
			}); i >= 0 {
				joined[i].Source += "," + o.Source
			} else {
				joined = append(joined, o.Finding)
			}
		}
	}
	for _, f := range joined {
		var from audit.Peers
		for text := range strings.SplitSeq(f.Source, ",") {
			network, _ := audit.ParseNetwork(text) // these rules match by address alone
			from.Networks = append(from.Networks, network)
		}
		f.Source = from.Union(audit.Peers{}).String()
		traffic := audit.Traffic{Protocol: f.Protocol, Ports: matrix.PortRange{Min: f.MinPort, Max: f.MaxPort}}
		f.Message = fmt.Sprintf("%s on %s is open to %s: no row needs it, but a stateless filter cannot tell replies "+
			"from new connections", traffic, f.Group, f.Source)
		others = append(others, f)
	}
	return others
}
