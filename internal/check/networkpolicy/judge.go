package networkpolicy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/check"
	"github.com/commatrix-tests/commatrix-tests/internal/check/networkpolicy/inventory"
	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// judge makes an unknown of any finding that holds in only some orders of the admin policies.
func (s *subject) judge() (v finding.Verdict) {
	var verdicts []finding.Verdict
	for _, order := range s.orders() {
		verdicts = append(verdicts, s.judgeUnder(s.rules(order)))
	}
	for _, one := range verdicts {
		v.Warnings = append(v.Warnings, one.Warnings...)
		for _, f := range one.Findings {
			alike := func(other matrix.Finding) bool {
				return other.Kind == f.Kind && other.Protocol == f.Protocol && other.MinPort <= f.MaxPort &&
					f.MinPort <= other.MaxPort
			}
			if slices.ContainsFunc(verdicts, func(o finding.Verdict) bool { return !slices.ContainsFunc(o.Findings, alike) }) {
				f.Kind = matrix.Unknown
				f.Message += "; but that depends on the order of admin policies with one priority, which is undefined"
			}
			v.Findings = append(v.Findings, f)
		}
	}
	if !slices.ContainsFunc(verdicts, func(o finding.Verdict) bool { return !slices.Equal(o.Notes, verdicts[0].Notes) }) {
		v.Notes = verdicts[0].Notes
	}
	return v
}

func (s *subject) judgeUnder(rules []audit.Rule) (v finding.Verdict) {
	for _, needs := range s.needsByPort() {
		s.findMissing(s.withDefault(rules), needs, &v)
	}
	// What may be the very opening of a Service's port cannot be called excess.
	if !s.Inferred || !slices.ContainsFunc(v.Findings, func(f matrix.Finding) bool { return f.Kind == matrix.Unknown }) {
		s.findExcess(rules, &v)
	}
	s.findUnprotected(rules, &v)
	if s.Inferred && s.in.Running { // there are no such pods, and so nothing to doubt or to protect
		v.Findings = slices.DeleteFunc(v.Findings, func(f matrix.Finding) bool {
			return f.Kind == matrix.Unknown || f.Kind == check.Unprotected
		})
		v.Notes = nil
	}
	return v
}

// needsByPort leaves out that a port is declared where more than that asks for it.
func (s *subject) needsByPort() (groups [][]inventory.Need) {
	for _, need := range s.needs { // the declared come last
		switch i := slices.IndexFunc(groups, func(g []inventory.Need) bool { return g[0].Same(need.Port) }); {
		case i < 0:
			groups = append(groups, []inventory.Need{need})
		case !need.OnlyDeclared():
			groups[i] = append(groups[i], need)
		}
	}
	return groups
}

// findMissing takes the needs of one port. Those that do not say who their clients are, are met if anyone gets in.
func (s *subject) findMissing(policy audit.Policy, needs []inventory.Need, v *finding.Verdict) {
	need, needed := needs[0], needIt(causesOf(needs))
	traffic := trafficOf(need.Port)
	forPods := slices.ContainsFunc(needs, func(n inventory.Need) bool { return !n.External })
	sure, perhaps := audit.Admitted(policy, s.String(), s.senders.names, traffic)
	allows := slices.DeleteFunc(slices.Clone(policy.Rules), func(r audit.Rule) bool { return r.Action != audit.Allow })
	meant := sure
	if len(allows) < len(policy.Rules) {
		meant, _ = audit.Admitted(audit.Policy{Rules: allows}, s.String(), s.senders.names, traffic)
	}
	// Admin policies cannot stop what comes from outside, so that alone does not serve a port that is meant for pods.
	if len(meant.Names) > 0 && forPods {
		perhaps.Networks = nil
		if len(sure.Names) == 0 {
			sure.Networks = nil
		}
	}
	if !sure.Empty() {
		v.Notef("%s on %s admits %s", need.Port, s, s.senders.describe(sure))
		admission{s, need.Port, sure, perhaps}.checkClients(needs, v)
		return
	}

	finding := matrix.NewFinding(matrix.Unknown, flowOf(s.Workload, need.Port), "")
	if !perhaps.Empty() {
		names, why := s.doubts(policy.Rules, traffic)
		finding.Rule, finding.Message = names, fmt.Sprintf("may be open or closed, and %s: %s", needed, why)
	} else if deniers := s.deniers(policy, traffic, meant.Names); len(deniers) > 0 {
		finding.Kind, finding.Rule = matrix.Missing, some(deniers)
		finding.Message = fmt.Sprintf("is closed to every pod, and %s: %s denies it", needed, finding.Rule)
	} else {
		_, isolating := s.isolation()
		finding.Kind, finding.Rule = matrix.Missing, some(isolating)
		finding.Message = fmt.Sprintf("is closed, and %s: no policy lets anyone in", needed)
	}
	finding.Message = fmt.Sprintf("%s on %s %s", need.Port, s, finding.Message)
	if need.Optional {
		v.Warnf("%s, which is right if only its probe uses it", finding.Message)
	} else {
		v.Findings = append(v.Findings, finding)
	}
}

func (s *subject) need(traffic audit.Traffic, must audit.Peers) *audit.Need {
	row := matrix.Flow{Group: s.String(), Protocol: traffic.Protocol, Ports: traffic.Ports}
	return &audit.Need{Row: row, Must: must, Open: must, May: audit.Anyone()}
}

// deniers returns the rules that turn some classes of senders away.
func (s *subject) deniers(policy audit.Policy, traffic audit.Traffic, classes []string) (names []string) {
	needs := audit.Needs{Subjects: []string{s.String()}, List: []*audit.Need{s.need(traffic, audit.Peers{Names: classes})}}
	for _, f := range audit.Closed(needs, policy).Findings {
		if r, known := s.origins[f.Rule]; known && r.action == audit.Deny {
			names = append(names, f.Rule)
		}
	}
	return unique(names)
}

// doubts names the rules about some traffic that cannot be followed, and says why.
func (s *subject) doubts(rules []audit.Rule, traffic ...audit.Traffic) (names, why string) {
	var list, reasons []string
	for _, r := range rules {
		r.Action = audit.Allow
		_, perhaps := audit.Admitted(audit.Policy{Rules: []audit.Rule{r}}, s.String(), s.senders.names, traffic...)
		if !perhaps.Empty() {
			list = append(list, r.Name)
			reasons = append(reasons, cmp.Or(r.Doubt, "the addresses of pods are not known"))
		}
	}
	names = some(unique(list))
	return names, fmt.Sprintf("that depends on %s, and %s", names, strings.Join(unique(reasons), "; "))
}

func (s *subject) findExcess(rules []audit.Rule, v *finding.Verdict) {
	needs := audit.Needs{Subjects: []string{s.String()}}
	for _, port := range s.served {
		needs.List = append(needs.List, s.need(trafficOf(port), audit.Peers{}))
	}
	findings := audit.Compare(needs, audit.Policy{Rules: rules}).Findings
	for _, f := range findings {
		about := matrix.Flow{Protocol: f.Protocol, Ports: matrix.PortRange{Min: f.MinPort, Max: f.MaxPort}}
		surely := func(o matrix.Finding) bool {
			return o.Kind == matrix.Excess && o.Protocol == f.Protocol && o.MinPort <= f.MinPort && f.MaxPort <= o.MaxPort
		}
		switch f.Source = s.origins[f.Rule].source(); {
		case f.Kind == matrix.Excess:
			f.Message = fmt.Sprintf("%s on %s is open for nothing, to %s: %s allows it, and no Service or container has it",
				about, s, strings.ReplaceAll(f.Source, audit.Anyone().String(), "anyone"), f.Rule)
		case slices.ContainsFunc(findings, surely):
			continue
		default:
			_, why := s.doubts(rules, audit.Traffic{Protocol: about.Protocol, Ports: about.Ports})
			f.Message = fmt.Sprintf("%s on %s may be open for nothing: %s", about, s, why)
		}
		v.Findings = append(v.Findings, f)
	}
}

// findUnprotected reports a subject that some pod reaches on some port only because no policy decides on that, or
// whose policies let every pod in on every port.
func (s *subject) findUnprotected(rules []audit.Rule, v *finding.Verdict) {
	about := matrix.Flow{Group: s.String()}
	wide, by := s.wideOpen(rules)
	if wide == inventory.Yes {
		v.Failf(check.Unprotected, about, "%s has no policy that protects it: every pod is let in on all TCP ports by %s",
			s, by)
		return
	}
	if wide == inventory.Maybe {
		v.Failf(matrix.Unknown, about, "%s may be open to every pod on all TCP ports: %s", s, by)
	}
	if isolated, _ := s.isolation(); isolated == inventory.Yes {
		return
	}
	decided := slices.Clone(rules)
	for i, r := range decided {
		if r.Action == audit.Allow {
			decided[i].Action = audit.Deny
		}
	}
	all, _ := s.traffic(nil)
	switch sure, perhaps := audit.Admitted(s.withDefault(decided), s.String(), s.senders.names, all...); {
	case len(sure.Names) > 0:
		v.Failf(check.Unprotected, about, "%s has no policy: no NetworkPolicy governs the ingress of its pods", s)
	case len(perhaps.Names) > 0:
		_, why := s.doubts(rules, all...)
		v.Failf(matrix.Unknown, about, "%s may have no policy: %s", s, why)
	default:
		v.Notef("%s has no NetworkPolicy: admin or baseline policies decide on every pod, and on nothing else", s)
	}
}

// wideOpen says whether rules let a stranger in on all TCP ports, and names them. One rule that does so counts even if
// others take some ports out of it: what it leaves is as open as with no policy.
func (s *subject) wideOpen(rules []audit.Rule) (_ inventory.Answer, by string) {
	tcp, stranger := audit.Traffic{Protocol: matrix.TCP, Ports: audit.AllPorts}, s.senders.stranger
	var all, blankets []string
	narrowed := slices.Clone(rules)
	for i, r := range rules {
		if r.Action != audit.Allow || len(r.From.Networks) == 0 && !slices.Contains(r.From.Names, stranger) {
			continue
		}
		if all = append(all, r.Name); slices.Contains(r.Traffic, tcp) {
			blankets = append(blankets, r.Name)
		} else if r.Tier == namespaceTier { // these add up, and so none hides another
			narrowed[i].Traffic = nil
		} else {
			narrowed[i].Action = audit.Deny
		}
	}
	if len(all) == 0 {
		return inventory.No, ""
	}
	need := s.need(tcp, audit.Peers{Names: []string{stranger}})
	needs := audit.Needs{Subjects: []string{s.String()}, List: []*audit.Need{need}}
	switch sure, perhaps := audit.Admitted(audit.Policy{Rules: narrowed}, s.String(), s.senders.names, tcp); {
	case slices.Contains(sure.Names, stranger):
		return inventory.Yes, some(unique(blankets))
	case len(audit.Closed(needs, audit.Policy{Rules: rules}).Findings) == 0:
		return inventory.Yes, some(unique(all))
	case slices.Contains(perhaps.Names, stranger):
		_, why := s.doubts(narrowed, tcp)
		return inventory.Maybe, why
	}
	return inventory.No, ""
}
