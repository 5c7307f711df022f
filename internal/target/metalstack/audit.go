package metalstack

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// needsOf returns the flows that come from outside the cluster, and SSH if that is asked for.
func needsOf(c audit.Cluster, opts target.Options) audit.Needs {
	needs := opts.Needs(c, audit.Edge)
	if ssh := (audit.Peers{Networks: opts.SSHFrom}); !ssh.Empty() {
		for _, subject := range needs.Subjects {
			row := matrix.Flow{
				Direction: matrix.Ingress, Group: subject, Protocol: matrix.TCP, Ports: matrix.Port(22),
				Reasons: []matrix.Reason{{Owner: matrix.Owner{Service: "ssh"}}},
			}
			needs.List = append(needs.List, audit.Need{Row: row, Must: ssh, Open: ssh, May: ssh})
		}
	}
	return needs
}

// controlled reports whether the files show that firewall-controller has taken over from the initial rules.
func (f *firewall) controlled() bool {
	return slices.ContainsFunc(f.policies, func(s *ruleSet) bool { return s.Namespace == policyNamespace })
}

func (f *firewall) sets() []*ruleSet {
	if f.initial == nil {
		return slices.Concat(f.policies, f.services)
	}
	return slices.Concat([]*ruleSet{f.initial}, f.policies, f.services)
}

// inForce returns the sets that a running firewall is sure to have.
func (f *firewall) inForce() []*ruleSet {
	return slices.DeleteFunc(f.sets(), func(s *ruleSet) bool { return s == f.initial && f.controlled() })
}

// placed is an ingress rule, by its set and its index there.
type placed struct {
	set   *ruleSet
	index int
}

func policyOf(sets []*ruleSet, subjects []string) (policy audit.Policy, origins []placed) {
	for _, set := range sets {
		for i, r := range set.ingress {
			origins = append(origins, placed{set, i})
			policy.Rules = append(policy.Rules, audit.Rule{
				Name: set.cite(r), Subjects: subjects, Action: audit.Allow, Traffic: r.traffic,
				From: audit.Peers{Networks: r.networks},
			})
		}
	}
	return policy, origins
}

// Audit implements target.Rules.
func (f *firewall) Audit(c audit.Cluster) (verdict.Verdict, error) {
	needs := needsOf(c, f.opts)
	var v verdict.Verdict
	if why := f.whyUnseen(); why != "" {
		v.Failf(matrix.Unknown, matrix.Flow{}, "the firewall's rules are not known: %s", why)
	} else {
		v = f.compare(needs)
		f.warnOfCutOff(c, &v)
	}
	for _, set := range f.sets() {
		v.Add(set.remarks)
	}
	v.Add(f.checkMove())
	if f.initial != nil {
		v.Notef("the initial rules are those of %s", f.initial.object)
	}
	if f.controlled() && len(f.objects.ofKind(kindService)) == 0 {
		v.Notef("the files hold no Service, and the firewall also opens the ports of every LoadBalancer")
	}
	v.Notef("only flows from outside the cluster cross the firewall; egress is checked only for the cluster's API")
	audit.Sort(v.Findings)
	return v, nil
}

func (f *firewall) whyUnseen() string {
	if f.initial != nil || f.controlled() {
		return ""
	}
	return cmp.Or(f.unseen, "the files hold neither an initialRuleSet nor a "+kindPolicy+" in the namespace "+
		strconv.Quote(policyNamespace))
}

// compare counts the initial rules as excess whatever has come since, for each new firewall starts with them. They
// cannot be relied on beside policies: the API has them apply only until firewall-controller runs.
func (f *firewall) compare(needs audit.Needs) verdict.Verdict {
	policy, origins := policyOf(f.sets(), needs.Subjects)
	v := audit.Compare(needs, policy)
	if f.initial == nil || !f.controlled() {
		return v
	}
	for i, origin := range origins {
		if origin.set == f.initial {
			policy.Rules[i].Doubt = "initial rules hold only until firewall-controller runs, and no policy allows this"
		}
	}
	lenient := needs // so that only what is needed is in doubt, and not the excess too
	for _, subject := range needs.Subjects {
		for _, protocol := range []matrix.Protocol{matrix.TCP, matrix.UDP} {
			row := matrix.Flow{Group: subject, Protocol: protocol, Ports: audit.AllPorts}
			lenient.List = append(slices.Clip(lenient.List), audit.Need{Row: row, May: audit.Anyone()})
		}
	}
	doubted := audit.Compare(lenient, policy)
	doubted.Findings = append(doubted.Findings,
		slices.DeleteFunc(v.Findings, func(f matrix.Finding) bool { return f.Kind != matrix.Excess })...)
	return doubted
}

// endpoint returns the cluster's API as far as the files give it.
func (f *firewall) endpoint() (address netip.Addr, port uint16) {
	if f.cluster != nil {
		host := cmp.Or(f.cluster.text("spec", "controlPlaneEndpoint", "host"), f.cluster.text("spec", "controlPlaneIP"))
		address, _ = netip.ParseAddr(host) // a name has no known address
		number, _ := strconv.ParseUint(f.cluster.text("spec", "controlPlaneEndpoint", "port"), 10, 16)
		port = uint16(number)
	}
	return address, port
}

func (r *rule) hasTCP(port uint16) bool {
	return slices.ContainsFunc(r.traffic, func(t audit.Traffic) bool {
		return t.Protocol == matrix.TCP && t.Ports.Contains(matrix.Port(port))
	})
}

// warnOfCutOff follows a node's way to its own API, whose address is outside the node network: out, and in again.
func (f *firewall) warnOfCutOff(c audit.Cluster, v *verdict.Verdict) {
	address, port := f.endpoint()
	in, out := []uint16{port}, []uint16{port}
	if port == 0 {
		in, out = []uint16{443, 6443}, []uint16{443, 6443}
		if slices.ContainsFunc(c.Matrix.Flows(), func(row matrix.Flow) bool { return row.String() == "tcp/6443" }) {
			in = in[1:]
		}
	}
	var leaves bool
	var admitted audit.Peers
	for _, set := range f.inForce() {
		leaves = leaves || slices.ContainsFunc(set.egress, func(r *rule) bool {
			holds := func(n netip.Prefix) bool { return !address.IsValid() || n.Contains(address) }
			return slices.ContainsFunc(out, r.hasTCP) &&
				(slices.ContainsFunc(r.networks, holds) || r.byName && !address.IsValid())
		})
		for _, r := range set.ingress {
			if slices.ContainsFunc(in, r.hasTCP) {
				admitted = admitted.Union(audit.Peers{Networks: r.networks})
			}
		}
	}
	const cutOff = "a self-managed cluster would be cut off from its own API, and could not mend its firewall"
	if !leaves {
		v.Warnf("%s: no egress rule allows the TCP port %v to the control plane's address", cutOff, out)
	}
	if admitted.Empty() {
		v.Warnf("%s: no ingress rule allows the TCP port %v", cutOff, in)
	} else if !slices.ContainsFunc(admitted.Networks, func(n netip.Prefix) bool { return n.Bits() == 0 }) {
		v.Warnf("%s, unless %s holds the addresses from which its nodes come to the TCP port %v", cutOff, admitted, in)
	}
}
