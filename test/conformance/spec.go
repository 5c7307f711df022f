// Package conformance is the suite's specs, and the Ginkgo run that checks them. It knows nothing of the lab.
package conformance

import (
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
)

// Phase is a suite of its own. Most are also a part of the conformance suite.
type Phase string

// The phases. Teardown is no suite: it follows every run.
const (
	Validation Phase = "validation"
	Firewall   Phase = "firewall"
	E2E        Phase = "e2e"
	Upgrade    Phase = "upgrade"
	Perimeter  Phase = "perimeter"
	Teardown   Phase = "teardown"
)

// Phases is the conformance suite, in order.
var Phases = []Phase{Validation, Firewall, E2E, Upgrade}

// Suites is all that can be run, in order.
var Suites = []Phase{Validation, Perimeter, Firewall, E2E, Upgrade}

// Spec is one claim about a cluster.
type Spec struct {
	Phase Phase
	// Claim promises exactly what the spec asserts. It is the key to the spec's history in CI: never change it.
	Claim string
	// Informing is set for a spec that fails a run only with --exact.
	Informing bool

	labels []string
}

// The labels by which a spec says what it takes beyond the cluster.
const (
	informing = "informing"
	sockets   = "sockets"
	workload  = "workload"
	// targetLabel stands before the name of the target whose files the spec audits.
	targetLabel = "target:"

	// Where one of these is lacking, the spec is no part of the run.
	manyNodes       = "many-nodes"
	baseline        = "baseline"
	e2eCommand      = "e2e-command"
	restrictSources = "restrict-sources"
	guardNAT        = "guard-nat"
	reboots         = "reboots"
	pools           = "pools"
	operators       = "operators"
)

func (s Spec) has(label string) bool { return slices.Contains(s.labels, label) }

const (
	sig       = "network"
	product   = "commatrix"
	suiteName = "commatrix-tests"
)

// Name returns the name under which the spec is known to Ginkgo and in reports.
func (s Spec) Name() string {
	name := "[sig-" + sig + "] " + product + " " + s.text()
	if s.Disruptive() {
		name += " [Disruptive]"
	}
	return name
}

// Disruptive reports whether the spec runs under the firewall.
func (s Spec) Disruptive() bool { return s.Phase.Disruptive() }

// Disruptive reports whether the phase's specs do.
func (p Phase) Disruptive() bool { return p != Validation && p != Perimeter && p != Teardown }

// RunsE2ECommand reports whether the spec runs the user's e2e command.
func (s Spec) RunsE2ECommand() bool { return s.has(e2eCommand) }

// NeedsBaseline reports whether the spec is that of --baseline.
func (s Spec) NeedsBaseline() bool { return s.has(baseline) }

// Reboots reports whether the spec reboots nodes.
func (s Spec) Reboots() bool { return s.has(reboots) }

func (s Spec) text() string { return string(s.Phase) + ": " + s.Claim }

// specOf reads a spec from where it stands in Ginkgo's tree.
func specOf(it ginkgo.SpecReport) Spec {
	phase := Phase(strings.TrimSuffix(it.ContainerHierarchyTexts[1], ":"))
	labels := it.Labels()
	return Spec{Phase: phase, Claim: it.LeafNodeText, Informing: slices.Contains(labels, informing), labels: labels}
}

var allSpecs = sync.OnceValue(func() (all []Spec) {
	for _, it := range ginkgo.PreviewSpecs(suiteName).SpecReports.WithLeafNodeType(types.NodeTypeIt) {
		all = append(all, specOf(it))
	}
	return all
})

// Specs returns every spec of the phases, in the order in which they run.
func Specs(phases []Phase) []Spec {
	return slices.DeleteFunc(slices.Clone(allSpecs()), func(s Spec) bool { return !slices.Contains(phases, s.Phase) })
}
