package conformance

import (
	"context"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/kubernetes/test/e2e/framework"

	"github.com/commatrix-tests/commatrix-tests/internal/check/checks"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
)

func describePerimeter() {
	for _, target := range targets.Auditors() {
		claim := "the " + target.Name + " rules admit all that is needed, and the world to nothing else"
		ginkgo.It(claim, ginkgo.Label(targetLabel+target.Name), func(ctx context.Context) {
			ginkgo.By("holding the rules that were given against the matrix")
			found, err := run.Perimeter.Audit(ctx, target.Name, run.Intent, run.Current.Survey)
			needed(err)
			gomega.Expect(found).To(HaveNoFindings())
		})
	}

	for _, check := range checks.All() {
		ginkgo.It(check.Claim, ginkgo.Label(targetLabel+check.Name), func(ctx context.Context) {
			found, err := run.Perimeter.Check(ctx, check.Name, run.Client)
			framework.ExpectNoError(err)
			gomega.Expect(found).To(HaveNoFindings())
		})
	}
}

func (s Spec) audits(target string) bool { return s.has(targetLabel + target) }

// Audits reports whether the plan runs the spec of a target.
func (p Plan) Audits(target string) bool {
	return p.Runs(func(spec Spec) bool { return spec.audits(target) })
}

// AuditsOnly reports whether no spec of the plan needs the nodes.
func (p Plan) AuditsOnly() bool {
	return !p.Runs(func(spec Spec) bool { return spec.Phase != Perimeter })
}
