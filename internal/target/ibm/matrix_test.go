package ibm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target/ibm"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func located(rows ...string) targettest.Case {
	return targettest.Case{Target: ibm.Target{}, Cluster: targettest.Located(targettest.Matrix(rows...), false)}
}

// inexpressible reports whether a finding is about a new protocol, or about IPv6.
func inexpressible(f matrix.Finding, c audit.Cluster) bool {
	if f.Protocol == "" {
		return len(c.Machine) > 1
	}
	return f.Protocol != matrix.TCP && f.Protocol != matrix.UDP || f.Kind == matrix.Missing && f.Source == "2001:db8::/32"
}

func TestAnAuditOfTheRenderingFindsWhatWasReported(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := targettest.Case{Target: ibm.Target{}, Cluster: targettest.Clusters().Draw(t, "cluster")}
		r := c.RoundTrip(t, func(files []target.Input) []target.Input { return files[:1] })
		for _, f := range r.Findings {
			if f.Kind == matrix.Excess || !inexpressible(f, c.Cluster) && !targettest.Undecidable(f, c.Cluster) {
				t.Fatalf("IBM can express this: %+v", f)
			}
		}
		// The script must make the same rules as the JSON has.
		model := &vpc{groups: []string{"REPLACE-master", "REPLACE-worker", "REPLACE-infra"}}
		for line := range strings.Lines(targettest.Text(r.Files[1])) {
			if strings.HasPrefix(line, "ibmcloud") && model.Run(strings.Fields(line)) != nil {
				t.Fatalf("refused: %s", line)
			}
		}
		targettest.Expect(t, c.Audit(t, model.Dump()).Findings, targettest.Summary(r.Findings)...)
	})
}

func TestWhatIsLeftOutIsReported(t *testing.T) {
	c := located("master esp", "master tcp/1 2001:db8::/32")
	c.Cluster.IPv6 = true
	r := c.RoundTrip(t, func(files []target.Input) []target.Input { return files[:1] })
	targettest.Expect(t, r.Findings, "missing master esp master", "missing master tcp/1 2001:db8::/32")
	if !mentions(r.Warnings, "protocol esp") || !mentions(r.Warnings, "IPv6") {
		t.Errorf("warnings: %q", r.Warnings)
	}
}

func TestAPlanSpellsEachProtocolAsTheAPIDoes(t *testing.T) {
	c := located("master gre any", "master ah any", "master l2tp any", "master rsvp any", "master ospf any",
		"master ip/253 any", "master ip/44 any")
	c.Options.Groups = map[string][]string{"master": {"master"}}
	model := &vpc{groups: []string{"master", "other"}}
	model.add("other inbound esp 10.0.0.0/16")
	plan := c.Plan(t, model.Dump(), target.Sync)
	var words []string
	for _, command := range plan.Add {
		words = append(words, command.Args[slices.Index(command.Args, "inbound")+1])
	}
	if slices.Sort(words); !slices.Equal(words, []string{"ah", "gre", "l2tp", "number_253", "number_89", "rsvp"}) ||
		!mentions(plan.Left.Warnings, "cannot name ip/44") {
		t.Errorf("%q, with the warnings %q", words, plan.Left.Warnings)
	}
	targettest.Expect(t, c.ApplyPlan(t, model, target.Sync), "missing master ip/44 0.0.0.0/0")
}

func TestQuota(t *testing.T) {
	for count, want := range map[int][]string{250: nil, 251: {"quota master"}} {
		var rows []string
		for i := range count {
			rows = append(rows, fmt.Sprintf("master tcp/%d", 2*i+1))
		}
		r, err := ibm.Target{}.Render(located(rows...).Cluster, target.Options{})
		if err != nil {
			t.Fatal(err)
		}
		targettest.Expect(t, r.Findings, want...)
	}
}

// handMade is synthetic, and has the names that the OpenShift installer gives.
const handMade = `security_groups:
- {id: a, name: c-sg-cluster-wide, rules: [
  {id: r1, direction: inbound, protocol: udp, port_min: 6081, port_max: 6081, remote: {id: a}},
  {id: r2, direction: outbound, protocol: all, remote: {cidr_block: 0.0.0.0/0}}]}
- {id: b, name: c-sg-openshift-net, rules: [{id: r3, direction: inbound, protocol: esp, remote: {id: b}}]}
- {id: c, name: c-sg-control-plane, rules: [
  {id: r4, direction: inbound, protocol: tcp, port_min: 22623, port_max: 22623, remote: {id: lb}},
  {id: r5, direction: inbound, protocol: tcp, port_min: 22623, port_max: 22623, remote: {cidr_block: 10.0.0.0/16}}]}
- {id: d, name: c-sg-cp-internal, rules: [
  {id: r6, direction: inbound, protocol: tcp, port_min: 2379, port_max: 2380, remote: {id: d}}]}
- {id: lb, name: c-sg-kube-api-lb, rules: [{id: r7, direction: inbound, protocol: any, remote: {address: 192.0.2.1}}]}
`

func TestHandMadeRules(t *testing.T) {
	c := located("* udp/6081", "* esp", "master tcp/22623", "master tcp/2379-2380 master", "worker tcp/111 local")
	c.Mutate(t, handMade, []targettest.Mutation{
		{Name: "removed", Old: "r6, direction: inbound", New: "r6, direction: outbound", Blames: "Ingress,TCP,2379",
			Want: []string{"missing master tcp/2379-2380 master"}},
		{Name: "widened", Old: "remote: {id: d}", New: "remote: {id: a}", Blames: "r6 inbound tcp/2379-2380",
			Want: []string{"excess master tcp/2379-2380 worker"}},
		{Name: "shadowed", Old: "remote: {id: lb}", New: "remote: {cidr_block: 0.0.0.0/0}", Blames: "r4",
			Want: []string{"world master tcp/22623 0.0.0.0/0"}},
		{Name: "for other addresses", Old: "id: r6,", New: "id: r6, local: {cidr_block: 10.0.2.0/24},",
			Want: []string{"missing master tcp/2379-2380 master"}},
		{Name: "for one node", Old: "id: r6,", New: "id: r6, local: {address: 10.0.1.10},",
			Want: []string{"unknown master tcp/2379-2380 master"}},
		{Name: "by number", Old: "protocol: esp", New: "protocol: number_50"},
		{Name: "a group is absent", Old: "c-sg-cp-internal", New: "other", Want: []string{"unknown master"}},
		{Name: "a group is on nothing", Old: "{id: d,", New: "{id: d, targets: [],", Want: []string{"unknown master"}},
		{Name: "a group is on something", Old: "{id: d,", New: "{id: d, targets: [{id: nic}],"},
	}...)
	for protocol, want := range map[string]string{
		"all": "missing", "icmp_tcp_udp": "missing", "any": "", "new": "unknown",
	} {
		got := targettest.Summary(c.Audit(t, targettest.Files(strings.Replace(handMade, "esp", protocol, 1))).Findings)
		if mentions(got, want+" master esp") != (want != "") {
			t.Errorf("with %s, ESP should be %q in %q", protocol, want, got)
		}
	}
	got := c.Audit(t, targettest.Files(strings.Replace(handMade, "all", "icmp", 1))).Warnings
	if !mentions(got, "outbound") || len(c.Audit(t, targettest.Files(handMade)).Warnings) > 0 {
		t.Errorf("warnings: %q", got)
	}
}

func TestPlansAuditCleanAndDoNoHarm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := targettest.Case{Target: ibm.Target{}, Cluster: targettest.Clusters().Draw(t, "cluster")}
		c.Options.Groups = map[string][]string{}
		model := &vpc{groups: []string{"bastion"}}
		for _, group := range c.Cluster.Groups {
			c.Options.Groups[group.Name], model.groups = []string{group.Name}, append(model.groups, group.Name)
		}
		traffic := rapid.SampledFrom([]string{"tcp/10250", "tcp/9000-9999", "udp", "all", "any", "sctp", "icmp/8"})
		sources := rapid.SampledFrom(append([]string{"0.0.0.0/0", "10.0.0.0/16", "192.0.0.0/16"}, model.groups...))
		for range rapid.IntRange(0, 6).Draw(t, "rules") {
			model.add(rapid.SampledFrom(model.groups).Draw(t, "in") + " inbound " + traffic.Draw(t, "traffic") + " " +
				sources.Draw(t, "source"))
		}
		theirs := model.rulesOf("bastion")
		mode := targettest.Modes().Draw(t, "mode")
		traits := targettest.Traits{
			Portless: true, Excused: func(f matrix.Finding) bool { return inexpressible(f, c.Cluster) },
		}
		for _, f := range c.DoesNoHarm(t, model, mode, traits) {
			undecided := f.Kind == matrix.Unknown && c.Cluster.Nodes == nil ||
				f.Kind == matrix.Excess && !targettest.Resettable(c.Cluster)
			if !inexpressible(f, c.Cluster) && !undecided && (f.Kind == matrix.Missing || mode == target.Reset) {
				t.Fatalf("left: %+v", f)
			}
		}
		if !slices.Equal(theirs, model.rulesOf("bastion")) {
			t.Fatalf("somebody else's group changed")
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	const rule = `[{"id": "g", "rules": [{"direction": "inbound", "protocol": "tcp", %s}]}]`
	for text, want := range map[string]string{
		`{"security_groups": [], "next": {"href": "x"}}`:     "one page",
		`{"security_groups": [], "total_count": 51}`:         "one page",
		`[{"id": "g", "vpc": {"id": "v"}, "targets": [{}]}]`: "not a security group with its rules",
		`[]`:                                "no security group",
		`{"SecurityGroups": []}`:            "not a security group",
		`[{"id": "--all", "rules": []}]`:    "neither an ID nor a name",
		fmt.Sprintf(rule, `"id": "r"`):      "[0].rules[0]: the rule has no remote",
		fmt.Sprintf(rule, `"port_min": ""`): "port_min should be a whole number",
		fmt.Sprintf(rule, `"port_min": 2, "port_max": 1, "remote": {"id": "g"}`):   "not a range",
		`[{"direction": "inbound", "protocol": "tcp", "remote": {"id": "other"}}]`: "whose they are",
	} {
		if _, err := (ibm.Target{}).Read(targettest.Files(text), target.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRulesForSCTPAreWrittenOnce(t *testing.T) {
	c := located("worker sctp/1 192.0.2.0/25", "worker sctp/2 192.0.2.128/25", "worker sctp/3 192.0.2.0/24 optional")
	c.Options.Groups = map[string][]string{"worker": {"worker"}}
	model := (&vpc{groups: []string{"worker", "bastion"}}).add("bastion inbound esp worker")
	c.DoesNoHarm(t, model, target.Reset, targettest.Traits{Portless: true})
}
