package conformance

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
)

// phasesOf lists the phase of each planned spec that has, and marks those that are skipped.
func phasesOf(plan Plan, has func(Spec) bool) string {
	var phases []string
	for _, spec := range plan {
		if has(spec.Spec) {
			phases = append(phases, string(spec.Phase)+map[bool]string{true: "(skipped)"}[spec.Skip != ""])
		}
	}
	return strings.Join(phases, " ")
}

func TestNodesAreRebootedUnaskedOnlyOnOpenShift(t *testing.T) {
	for _, distribution := range []cluster.Distribution{
		cluster.OpenShift, cluster.CRC, cluster.MicroShift, cluster.Kind, cluster.Kubeadm, cluster.Kubernetes, "",
	} {
		for name, c := range map[string]struct {
			sel  Selection
			want bool
		}{
			"by default":                     {Selection{Persist: true}, distribution == cluster.OpenShift},
			"with rules that do not persist": {Selection{}, false},
			"with a command":                 {Selection{Persist: true, HasRebootCommand: true}, true},
			"with a command alone":           {Selection{HasRebootCommand: true}, true},
			"with a command, but skipped": {
				Selection{Persist: true, HasRebootCommand: true, Skip: []*regexp.Regexp{regexp.MustCompile("reboot")}}, false,
			},
		} {
			c.sel.Phases = Phases
			got := phasesOf(c.sel.Plan().On(Cluster{Distribution: distribution, Nodes: 3}), Spec.Reboots)
			if want := map[bool]string{true: "firewall"}[c.want]; got != want {
				t.Errorf("on %q %s, got %q, want %q", distribution, name, got, want)
			}
		}
	}
}

func TestConditionalSpecs(t *testing.T) {
	const (
		sources, guard, command   = "not among its sources", "made after the rules", "the e2e command"
		across, version, listener = "pods on other nodes", "version changes", "non-loopback listener"
	)
	cases := map[string]struct {
		sel         Selection
		on          cluster.Distribution
		singleNode  bool
		claim, want string
	}{
		"sources are not restricted": {claim: sources},
		"sources are":                {sel: Selection{RestrictSources: true}, claim: sources, want: "firewall"},
		"one node has no stranger":   {sel: Selection{RestrictSources: true}, singleNode: true, claim: sources},
		"no guard":                   {claim: guard},
		"a guard":                    {sel: Selection{GuardNAT: true}, singleNode: true, claim: guard, want: "firewall"},
		"many nodes":                 {sel: Selection{HasUpgrade: true}, claim: across, want: "e2e upgrade"},
		"one node":                   {sel: Selection{HasUpgrade: true}, singleNode: true, claim: across},
		"no e2e command":             {claim: command},
		"an e2e command runs once":   {sel: Selection{HasE2ECommand: true, HasUpgrade: true}, claim: command, want: "e2e"},
		"or after the upgrade": {
			sel: Selection{Phases: []Phase{Upgrade}, HasE2ECommand: true, HasUpgrade: true}, claim: command, want: "upgrade",
		},
		"no upgrade":         {on: cluster.OpenShift, claim: version, want: "upgrade(skipped)"},
		"no upgrade of kind": {on: cluster.Kind, claim: version},
		"no upgrade of CRC":  {on: cluster.CRC, claim: version},
		"an upgrade of kind": {sel: Selection{HasUpgrade: true}, on: cluster.Kind, claim: version, want: "upgrade"},
		"a dump without sockets": {
			sel: Selection{Phases: []Phase{Validation}, NoSockets: true}, claim: listener, want: "validation(skipped)",
		},
		"a focus elsewhere": {sel: Selection{Focus: []*regexp.Regexp{regexp.MustCompile("DNS")}}, claim: across},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			claims := func(s Spec) bool { return strings.Contains(s.Claim, c.claim) }
			if !slices.ContainsFunc(Specs(Phases), claims) {
				t.Fatalf("no spec claims %q", c.claim)
			}
			if c.sel.Phases == nil {
				c.sel.Phases = Phases
			}
			nodes := map[bool]int{true: 1, false: 3}[c.singleNode]
			if got := phasesOf(c.sel.Plan().On(Cluster{Distribution: c.on, Nodes: nodes}), claims); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARunReachesNoFurtherThanItsSpecsNeed(t *testing.T) {
	cases := map[string]struct {
		sel                Selection
		firewall, workload bool
	}{
		"validation":         {Selection{Phases: []Phase{Validation}}, false, false},
		"a skipped upgrade":  {Selection{Phases: []Phase{Upgrade}}, false, false},
		"the firewall":       {Selection{Phases: []Phase{Firewall}}, true, false},
		"a guarded firewall": {Selection{Phases: []Phase{Firewall}, GuardNAT: true}, true, true},
		"e2e":                {Selection{Phases: []Phase{E2E}}, true, true},
	}
	for name, c := range cases {
		if got := c.sel.Plan().Reach(); got.Firewall != c.firewall || got.Workload != c.workload {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOpenShiftsSpecsNeedItsOperators(t *testing.T) {
	plan := Selection{Phases: Phases, HasUpgrade: true}.Plan()
	for c, want := range map[Cluster][2]string{
		{}:                              {"", ""},
		{Operators: true}:               {"", "firewall e2e upgrade"},
		{ByPool: true, Operators: true}: {"firewall upgrade", "firewall e2e upgrade"},
	} {
		for i, claim := range []string{"every pool", "no ClusterOperator"} {
			if got := phasesOf(plan.On(c), func(s Spec) bool { return strings.HasPrefix(s.Claim, claim) }); got != want[i] {
				t.Errorf("%+v has %q in %q, want %q", c, claim, got, want[i])
			}
		}
	}
}
