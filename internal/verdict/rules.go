package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Complete adds to the user's options what they need to know of this cluster.
func (s *Survey) Complete(opts ruleset.Options) ruleset.Options {
	opts.Networks, opts.NodePorts = s.Networks, s.Profile.NodePorts
	return opts
}

// Ungoverned says which ports rules with these options cannot close, since believing them closed is worse than
// knowing them open, and which sources they may shut out for want of their addresses.
func (s *Survey) Ungoverned(opts ruleset.Options) []string {
	warnings := s.translated(opts)
	if opts.RestrictSources {
		for _, warning := range s.NetworkWarnings {
			warnings = append(warnings, "--restrict-sources: "+warning)
		}
		return warnings
	}
	for _, flow := range s.Matrix.Flows() {
		narrows := func(r matrix.Reason) bool {
			return r.Evidence == matrix.FromFile && r.Sources != matrix.Sources{} && r.Sources.String() != matrix.SourceAny
		}
		if slices.ContainsFunc(flow.Reasons, narrows) {
			return append(warnings, "custom entries state sources, as for "+flow.String()+
				", and without --restrict-sources the rules admit anyone")
		}
	}
	return warnings
}

func (s *Survey) translated(opts ruleset.Options) []string {
	bypass := s.Profile.ServiceBypass
	var ports []string
	for _, flow := range s.Matrix.Flows() {
		translated := slices.ContainsFunc(flow.Reasons, func(r matrix.Reason) bool {
			return r.Path == matrix.PathNAT && (!opts.GuardNAT || bypass != "" && r.Evidence == matrix.FromService)
		})
		if translated && !slices.Contains(ports, flow.String()) {
			ports = append(ports, flow.String())
		}
	}
	switch {
	case len(ports) == 0:
		return nil
	case opts.GuardNAT:
		return []string{fmt.Sprintf("--guard-nat cannot close node ports here, because %s; these stay reachable, as "+
			"does any made later: %s", bypass, strings.Join(ports, ", "))}
	case bypass != "": // so as not to send the user to a flag that cannot help
		return []string{fmt.Sprintf("the rules do not govern hostPorts without --guard-nat, nor node ports even with "+
			"it, because %s; these stay reachable, as does any made later: %s", bypass, strings.Join(ports, ", "))}
	}
	return []string{"node ports and hostPorts are translated before the input hook, so the rules do not govern them " +
		"without --guard-nat; these stay reachable, as does any made later: " + strings.Join(ports, ", ")}
}

// HiddenBy warns of the required rows that openings for tests also cover, whose loss no spec would then notice.
func (s *Survey) HiddenBy(forTests matrix.Matrix) []string {
	var hidden []string
	for _, flow := range s.Matrix.Flows() {
		covered := forTests.Ports(flow.Group, flow.Protocol).Overlaps(flow.Ports)
		if covered && !flow.Optional() && !slices.Contains(hidden, flow.String()) {
			hidden = append(hidden, flow.String())
		}
	}
	if len(hidden) == 0 {
		return nil
	}
	return []string{"the openings for tests also cover " + strings.Join(hidden, ", ") +
		", so this run cannot show that the matrix's own rules open those"}
}
