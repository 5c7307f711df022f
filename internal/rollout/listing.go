package rollout

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var (
	inputChain = regexp.MustCompile(`(?s)type filter hook input priority [^;]*; policy (accept|drop);.*?\n\t}`)
	acceptRule = regexp.MustCompile(`(?m)^\s*(?:ip6? saddr (\{[^}]*\}|\S+) )?` +
		`(?:(tcp|udp|sctp) dport (\{[^}]*\}|[\d-]+)|meta l4proto (\d+)) accept`)
)

// Loaded is what a table does, as far as nft's numeric listing of it shows.
type Loaded struct {
	// Open is the ports and protocols that its input chain accepts from some source.
	Open matrix.Matrix
	// Audit is set when the chain drops nothing.
	Audit, RestrictSources, GuardNAT bool

	absent bool
}

// Mode describes it in a few words.
func (l Loaded) Mode() string {
	mode := "enforce"
	switch {
	case l.absent:
		return "none"
	case l.Audit:
		mode = "audit"
	}
	if l.RestrictSources {
		mode += "+restrict-sources"
	}
	if l.GuardNAT {
		mode += "+guard-nat"
	}
	return mode
}

// Resourced returns what both accept, and not from the same sources.
func Resourced(a, b Loaded) matrix.Matrix {
	var changed []matrix.Flow
	for _, x := range a.Open.Flows() {
		for _, y := range b.Open.Flows() {
			shared := matrix.PortRange{Min: max(x.Ports.Min, y.Ports.Min), Max: min(x.Ports.Max, y.Ports.Max)}
			if x.Protocol == y.Protocol && shared.Min <= shared.Max && x.Sources() != y.Sources() {
				changed = append(changed, matrix.Flow{Protocol: x.Protocol, Ports: shared})
			}
		}
	}
	return matrix.New(changed...)
}

// Describe reads a listing. Rules of other forms than ours and the existing tool's are passed over.
func Describe(listing string) Loaded {
	chain := inputChain.FindStringSubmatch(listing)
	if chain == nil {
		return Loaded{Audit: true, absent: listing == ""}
	}
	loaded := Loaded{
		Audit:    chain[1] == "accept" && !strings.Contains(chain[0], " drop\n") && !strings.Contains(chain[0], "\tdrop\n"),
		GuardNAT: strings.Contains(listing, "hook prerouting"),
	}
	var flows []matrix.Flow
	for _, rule := range acceptRule.FindAllStringSubmatch(chain[0], -1) {
		loaded.RestrictSources = loaded.RestrictSources || rule[1] != ""
		sources, _ := matrix.ParseSources(strings.Trim(rule[1], "{}")) // a named set shows as a changed line
		reasons := []matrix.Reason{{Sources: sources}}
		for _, ports := range portRange.FindAllString(rule[3], -1) {
			if flow, err := matrix.ParseFlow(rule[2] + "/" + ports); err == nil {
				flow.Reasons = reasons
				flows = append(flows, flow)
			}
		}
		for _, protocol := range matrix.Protocols() {
			if !protocol.HasPorts() && strconv.Itoa(int(protocol.Number())) == rule[4] {
				flows = append(flows, matrix.Flow{Protocol: protocol, Reasons: reasons})
			}
		}
	}
	loaded.Open = matrix.New(flows...)
	return loaded
}
