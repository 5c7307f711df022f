// Package ruleset renders a matrix as a default-deny nftables firewall.
package ruleset

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// DefaultLogRate is how often a drop is logged when Options does not say.
const DefaultLogRate = "1/minute"

// Options tunes the rules. The zero value is ready to use.
type Options struct {
	// LogRate limits the kernel log's lines about drops, as in "10/second".
	LogRate string
	// Audit lets through what would be dropped, and only records it.
	Audit bool
	// AuditGroups is Audit for some groups alone.
	AuditGroups []string
	// AllowIncomplete renders a matrix that has gaps.
	AllowIncomplete bool

	// RestrictSources admits a flow only from the sources that it states, and not only where those are always enforced.
	RestrictSources bool
	// Networks gives the addresses of the sources, in place of those that a derived matrix brings.
	Networks matrix.Networks

	// GuardNAT also filters before node ports and hostPorts are translated. A flow of exactly the range NodePorts is
	// then left out, so that only the node ports with flows of their own stay open.
	GuardNAT  bool
	NodePorts matrix.PortRange
	// IPVS keeps the guard off the Service addresses that IPVS makes a node's own.
	IPVS bool
}

var (
	//go:embed ruleset.nft.tmpl
	source string
	rules  = template.Must(template.New("ruleset").Parse(source))

	logRate = regexp.MustCompile(`^[1-9][0-9]{0,5}/(second|minute|hour|day)$`)
)

// Audits reports whether a group's rules only record.
func (o Options) Audits(group string) bool { return o.Audit || slices.Contains(o.AuditGroups, group) }

// Validate reports whether Render would accept the options.
func (o Options) Validate() error {
	if o.LogRate != "" && !logRate.MatchString(o.LogRate) {
		return fmt.Errorf("log rate %q is not a number per second, minute, hour or day, such as 10/second", o.LogRate)
	}
	return nil
}

// Render returns the rules for one group, as input for "nft -f". They load in one transaction, replace their own table
// (inet openshift_filter) and touch no other. No name from the matrix but the group's appears in them, and that one
// quoted in a comment. A flow that no rule can express is an error, never a closed port. So is a matrix with
// gaps: that error is a matrix.Gaps.
func Render(m matrix.Matrix, group string, opts Options) (string, error) {
	if err := opts.Validate(); err != nil {
		return "", err
	}
	if gaps := m.Gaps(); len(gaps) > 0 && !opts.AllowIncomplete {
		return "", gaps
	}
	for _, flow := range m.Rows() {
		if flow.Group != group && flow.Group != matrix.EveryGroup {
			continue
		}
		if err := check(flow); err != nil {
			return "", fmt.Errorf("group %q has a flow %w", group, err)
		}
	}
	decisions, err := Decide(m, group, opts)
	if err != nil {
		return "", fmt.Errorf("group %q: %w", group, err)
	}
	fate := "drop"
	if opts.Audit = opts.Audits(group); opts.Audit {
		fate = "accept"
	}
	var text strings.Builder
	err = rules.Execute(&text, struct {
		Group, Table, TestPorts, LogRate, Timeout string
		Accepts, WithPorts                        []string
		Denied                                    []matrix.Flow
		Records                                   []nftable.Class
		Size                                      int
		Fate                                      string
		Audit, GuardNAT, IPVS                     bool
	}{
		Fate: fate, Audit: opts.Audit, GuardNAT: opts.GuardNAT, IPVS: opts.IPVS,
		Accepts: opts.acceptRules(decisions.Openings()), Denied: m.For(group).Denied(),
		Group: strconv.QuoteToASCII(group), Table: nftable.Table, TestPorts: nftable.TestPorts,
		LogRate: cmp.Or(opts.LogRate, DefaultLogRate), Timeout: fmt.Sprintf("%.0fh", nftable.Timeout.Hours()),
		WithPorts: []string{"tcp", "udp", "sctp"}, Records: nftable.Classes, Size: nftable.Size,
	})
	return text.String(), err
}

func check(flow matrix.Flow) error {
	switch {
	case flow.Direction != matrix.Ingress && flow.Direction != matrix.Egress:
		return fmt.Errorf("of the unknown direction %q", flow.Direction)
	case flow.Protocol.Number() == 0:
		return fmt.Errorf("of the unknown protocol %q", flow.Protocol)
	case flow.Protocol.HasPorts() && (flow.Ports.Min == 0 || flow.Ports.Min > flow.Ports.Max):
		return fmt.Errorf("with no valid ports: %s", flow)
	}
	return nil
}
