package conformance

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/kubernetes/test/e2e/framework"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/node/roster"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
)

// The steps that many specs start with. The run does each once, and remembers its result or its error, so any spec
// works alone, and one whose step failed fails with that cause.

// needed ends the spec if there is an error, and notes which need failed, so that the terminal can say it once.
func needed(err error) {
	ginkgo.GinkgoHelper()
	if unmet, is := errors.AsType[*gate.Unmet](err); is {
		ginkgo.AddReportEntry(unmetEntry, report.Stop{Need: unmet.Need, Cause: unmet.Error()},
			ginkgo.ReportEntryVisibilityNever)
	}
	framework.ExpectNoError(err)
}

// side gives the cluster before or after its upgrade, so that one spec serves for both.
type side func(context.Context) *gate.Release

func current(context.Context) *gate.Release { return run.Current }

func upgraded(ctx context.Context) *gate.Release {
	ginkgo.GinkgoHelper()
	upgrade, err := run.Upgraded(ctx)
	needed(err)
	return upgrade.Release
}

func surveyOf(ctx context.Context, release *gate.Release) *judge.Survey {
	ginkgo.GinkgoHelper()
	ginkgo.By("deriving the matrix, and taking the nodes' inventories")
	survey, err := release.Survey(ctx)
	needed(err)
	return survey
}

func documentFor(survey *judge.Survey) documented.Document {
	ginkgo.GinkgoHelper()
	document, err := run.Documents.For(survey.Profile)
	needed(gate.NeedDocument.Failed(err))
	return document
}

// applied returns the firewall, once the cluster is on that side of its upgrade.
func applied(ctx context.Context, release side) *gate.Firewall {
	ginkgo.GinkgoHelper()
	release(ctx)
	ginkgo.By("having the rules on every node")
	firewall, err := run.Firewall(ctx)
	needed(err)
	return firewall
}

// membersOf returns the nodes that got the rules and are still there.
func membersOf(ctx context.Context, firewall *gate.Firewall) roster.Roster {
	ginkgo.GinkgoHelper()
	nodes, remarks, err := firewall.Members(ctx)
	keep(remarks)
	framework.ExpectNoError(err)
	return nodes
}

// notef adds a note to the spec's result.
func notef(format string, args ...any) {
	keep(finding.Verdict{Notes: []string{fmt.Sprintf(format, args...)}})
}
