package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
)

// The teardown's claims. The program checks them itself, after Ginkgo, so that no interrupt can pass them over.
var (
	RulesGone = Spec{Phase: Teardown, Claim: "the run's rules are gone from every node"}
	PodsGone  = Spec{Phase: Teardown, Claim: "the run's pods and namespace are gone"}
)

// ParseSuites reads the value of --suite.
func ParseSuites(names []string) ([]Phase, error) {
	var phases []Phase
	for _, name := range names {
		switch phase := Phase(strings.TrimSpace(name)); {
		case phase == "conformance":
			phases = append(phases, Phases...)
		case slices.Contains(Suites, phase):
			phases = append(phases, phase)
		default:
			return nil, fmt.Errorf("--suite %q is not one of conformance, validation, firewall, e2e, upgrade and perimeter",
				name)
		}
	}
	return slices.DeleteFunc(slices.Clone(Suites), func(p Phase) bool { return !slices.Contains(phases, p) }), nil
}

// Selection is what the user's flags say about which specs run.
type Selection struct {
	Phases      []Phase
	Focus, Skip []*regexp.Regexp
	Exact       bool

	HasE2ECommand, HasUpgrade, HasRebootCommand, HasBaseline bool
	RestrictSources, GuardNAT, Persist                       bool
	// NoSockets is set for a dump that came without any.
	NoSockets bool
	// Audited is the targets whose files were given. If there are any, the other targets are no part of the run.
	Audited []string
}

// Wants reports whether --focus and --skip let a spec through.
func (sel Selection) Wants(spec Spec) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(spec.Name()) }
	return (len(sel.Focus) == 0 || slices.ContainsFunc(sel.Focus, matches)) && !slices.ContainsFunc(sel.Skip, matches)
}

// Plan is the specs of a run.
type Plan []Planned

// Planned is a spec that is part of a run.
type Planned struct {
	Spec
	// Skip says which input the user did not give for it.
	Skip string
	// openShiftOnly marks a reboot that nobody asked for: elsewhere a node may be a container, or somebody's laptop.
	openShiftOnly bool
}

// Plan returns the selected specs, as far as that can be told without the cluster.
func (sel Selection) Plan() Plan {
	var plan Plan
	for _, spec := range Specs(sel.Phases) {
		// The e2e command runs once: in the e2e suite or, without that, after the upgrade.
		itsTurn := spec.Phase == E2E || !slices.Contains(sel.Phases, E2E)
		switch {
		case !sel.Wants(spec), spec.has(e2eCommand) && (!sel.HasE2ECommand || !itsTurn),
			spec.has(restrictSources) && !sel.RestrictSources, spec.has(guardNAT) && !sel.GuardNAT,
			spec.Phase == Perimeter && len(sel.Audited) > 0 && !slices.ContainsFunc(sel.Audited, spec.audits),
			spec.has(baseline) && !sel.HasBaseline, spec.has(reboots) && !sel.HasRebootCommand && !sel.Persist:
			continue
		}
		planned := Planned{Spec: spec, openShiftOnly: spec.has(reboots) && !sel.HasRebootCommand}
		planned.Informing = spec.Informing && !sel.Exact
		if spec.Phase == Upgrade && !sel.HasUpgrade {
			planned.Skip = "none of --upgrade-to-version, --upgrade-to-image and --upgrade-command was given"
		}
		if spec.Phase == Perimeter && len(sel.Audited) == 0 {
			planned.Skip = "no --audit TARGET=FILE was given"
		}
		if spec.has(sockets) && sel.NoSockets {
			planned.Skip = "--from was given without --sockets"
		}
		plan = append(plan, planned)
	}
	return plan
}

// Cluster is what decides whether a spec applies.
type Cluster struct {
	Distribution cluster.Distribution
	Nodes        int
	// ByPool is set where the rules persist as MachineConfigs, and Operators where there are ClusterOperators.
	ByPool, Operators bool
}

// ClusterOf describes the cluster of a run that has passed its preflight.
func ClusterOf(run *gate.Run, nodes int) Cluster {
	return Cluster{run.Profile.Distribution, nodes, run.ByPool, run.HasOperators()}
}

// On leaves out the specs that cannot apply to a cluster.
func (p Plan) On(c Cluster) Plan {
	neverUpgraded := c.Distribution == cluster.Kind || c.Distribution == cluster.CRC
	return slices.DeleteFunc(slices.Clone(p), func(spec Planned) bool {
		return spec.has(manyNodes) && c.Nodes == 1 || spec.Skip != "" && spec.Phase == Upgrade && neverUpgraded ||
			spec.openShiftOnly && c.Distribution != cluster.OpenShift ||
			spec.has(pools) && !c.ByPool || spec.has(operators) && !c.Operators
	})
}

// Runs reports whether a spec that is not skipped satisfies has.
func (p Plan) Runs(has func(Spec) bool) bool {
	return slices.ContainsFunc(p, func(spec Planned) bool { return spec.Skip == "" && has(spec.Spec) })
}

// Reach says how far the run goes.
func (p Plan) Reach() gate.Reach {
	return gate.Reach{Firewall: p.Runs(Spec.Disruptive), Workload: p.Runs(func(s Spec) bool { return s.has(workload) })}
}

// Result returns a spec's result, in a state and with a message.
func (s Spec) Result(state report.State, message string) report.Result {
	return report.Result{
		Name: s.Name(), Phase: string(s.Phase), State: state, Message: message, Housekeeping: s.Phase == Teardown,
	}
}
