package conformance

import (
	"context"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/kubernetes/test/e2e/framework"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// describeUpgrade asks whether the old release's rules carry the cluster into the new release.
func describeUpgrade() {
	ginkgo.It("the cluster's version changes under the old release's rules", func(ctx context.Context) {
		ginkgo.By("upgrading the cluster")
		upgrade, err := run.Upgraded(ctx)
		needed(err)
		notef("upgraded from %s to %s", upgrade.From, upgrade.To)

		nodes, err := run.Nodes(ctx)
		framework.ExpectNoError(err)
		var found finding.Verdict
		for _, node := range nodes.Nodes {
			// Not a failure: an upgrade may be of the control plane alone, or keep the Kubernetes version.
			if before, _ := upgrade.Before.Find(node.Name); before.Kubelet == node.Kubelet {
				found.Warnf("node %s still runs kubelet %s", node.Name, node.Kubelet)
			}
		}
		gomega.Expect(found).To(HaveNoFindings())
	})

	ginkgo.It("every node is Ready", func(ctx context.Context) {
		upgraded(ctx)
		nodes, err := run.Nodes(ctx)
		framework.ExpectNoError(err)
		found := finding.Verdict{Notes: nodes.Notes}
		for _, node := range nodes.Nodes {
			if node.Trouble != nil {
				found.Fail(fmt.Errorf("node %s: %w", node.Name, node.Trouble))
			}
		}
		gomega.Expect(found).To(HaveNoFindings())
	})

	itKeepsThePools(upgraded)
	itKeepsTheRules(upgraded)

	ginkgo.It("every listed host TCP port that was reachable before the rules still is", func(ctx context.Context) {
		firewall := applied(ctx, upgraded)
		nodes := membersOf(ctx, firewall)
		ginkgo.By("repeating the probes that arrived without the rules, but for those of pods that may have moved")
		gomega.Expect(firewall.Prober.Listed(ctx, nodes, true)).To(HaveNoFindings())
	})

	itDropsCanaries(upgraded)
	describeMatrix(upgraded)
	describeWorkload(upgraded)
	itRunsTheE2ECommand(upgraded)

	ginkgo.It("every port that the old rules close is documented and lost no connection", func(ctx context.Context) {
		firewall, survey := applied(ctx, upgraded), surveyOf(ctx, upgraded(ctx))
		document := documentFor(survey)
		nodes := membersOf(ctx, firewall)

		ginkgo.By("holding the new matrix against the old rules and their drops")
		unread := firewall.Watch.Refresh(ctx, nil, nodes.Names())
		found := survey.ClosedBy(firewall.Plan.Open, document, func(node string, flow matrix.Flow) bool {
			return firewall.Watch.Dropped(ctx, node, flow)
		})
		found.Unchecked(unread)
		gomega.Expect(found).To(HaveNoFindings())
	})

	itKeepsOperatorsHealthy(upgraded)
	itDropsNothingNeeded(upgraded)
	itCountsExercisedRows(upgraded)
}
