package page

import (
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// Facts is what is known of a cluster's matrix. What is left out is shown as not checked.
type Facts struct {
	Survey *judge.Survey
	// Group and Operator are set if the survey was narrowed to the rows of one.
	Group, Operator string
	// Document is nil if there is none, and NoDocument then says why.
	Document   *documented.Document
	NoDocument string

	// RuleOptions is what the rules are, or would be, made with.
	RuleOptions ruleset.Options
	// Rules is nil unless every node confirmed them.
	Rules   *Rules
	Probes  []Probe
	Drops   []NodeDrops
	Usage   *Usage
	Upgrade *Upgrade
	// Undecided holds a row for each receiver for whose sake the rules were refused.
	Undecided matrix.Matrix

	Baseline  *Baseline
	Downloads []Download
}

// Baseline is the matrix of an earlier run.
type Baseline struct {
	Name   string
	Matrix matrix.Matrix
}

// FactsOf returns the facts of a matrix alone: the survey, and its document if there is one.
func FactsOf(survey *judge.Survey, documents documented.Source) Facts {
	facts := Facts{Survey: survey}
	facts.RuleOptions.RestrictSources, facts.RuleOptions.GuardNAT = survey.Policy.RestrictSources, survey.Policy.GuardNAT
	if doc, err := documents.For(survey.Profile); err != nil {
		facts.NoDocument = err.Error()
	} else {
		facts.Document = &doc
	}
	return facts
}

// Rules is what the firewall opened: for the cluster, and for the tests alone.
type Rules struct {
	Open, ForTests matrix.Matrix
}

// Probe is the new connections to one TCP port of a node.
type Probe struct {
	Node string
	Port uint16
	// Arrived and Lost count those under the rules. Both are zero if the probe was not provable.
	Arrived, Lost int
}

// NodeDrops is what one node's firewall dropped.
type NodeDrops struct {
	Node string
	// Probes is the drops of our own probes, and Drops all others.
	Drops, Probes []Drop
	// Doubts says why the list may be incomplete, and Notes for how long the node was watched.
	Doubts, Notes []string
}

// Drop is the dropped packets to one port.
type Drop struct {
	Port    string
	Sources []string
	Packets uint64
	// Victim is the real listener that lost them. Without one, Harmless says why.
	Victim, Harmless string
}

// Usage is the traffic that was observed.
type Usage struct {
	// Whole reports whether all of a group's traffic was recorded. Only then does silence mean no.
	Whole func(group string) bool
	Talks []Talk
	// OwnPorts is those of our canaries and test pods. What went there is not the cluster's traffic.
	OwnPorts []uint16
}

// Talk is a kind of peer, and a port of a group to which it talks.
type Talk struct {
	Peer string
	To   matrix.Flow
}

// Upgrade is the cluster on its new release.
type Upgrade struct {
	From, To string
	// Survey is nil if no spec took one, and Document if that release has none.
	Survey   *judge.Survey
	Document *documented.Document
}
