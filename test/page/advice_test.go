package page

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func advice(t *testing.T, b *browser.Browser) {
	g := NewWithT(t)
	names := program.Run(t, program.Command(nil, program.Build(t, "commatrix-tests"),
		"list", "--suite", "conformance,perimeter", "-o", "names")).Must(t).Stdout
	// adviceOn fails every spec with one kind of finding, and returns the advice by the step's title.
	adviceOn := func(kind matrix.FindingKind) map[string]string {
		var run report.Summary
		for name := range strings.Lines(names) {
			result := report.Result{Name: strings.TrimSpace(name), State: report.Failed, Message: name, Checked: true}
			result.Phase, result.Findings = strings.Trim(strings.Fields(name)[2], ":"), []matrix.Finding{{Kind: kind}}
			run.Record(result)
		}
		return browser.Eval[map[string]string](b.Open(t, "file://"+saved(t, &run)), `Object.fromEntries(
			[...document.querySelectorAll("#next ol > li")]
				.map(li => [li.firstChild.innerText, li.lastElementChild.innerText]))`)
	}
	says := func(spec, text string) OmegaMatcher {
		return HaveKeyWithValue(ContainSubstring(spec), ContainSubstring(text))
	}

	missing := adviceOn(matrix.Missing)
	g.Expect(missing).To(HaveLen(strings.Count(names, "\n")))
	for title, text := range missing {
		g.Expect(text).NotTo(ContainSubstring("Mend what it names"), "%s has no advice of its own", title)
	}
	g.Expect(missing).To(And(says("the aws rules", "audit aws FILE --plan sync"),
		says("validation: every required host service", "why the service is down"),
		says("the network policies", "--format network-policy"), says("e2e: the e2e command", "e2e-command.log")))
	g.Expect(adviceOn(matrix.Excess)).To(And(says("the gcp rules", "audit gcp FILE --plan reset"),
		says("the nmap rules", "scan again"), says("than the baseline", "new baseline")))
	g.Expect(adviceOn(matrix.Unknown)).To(And(says("validation: the live matrix is generated", "Close each gap"),
		says("validation: every non-loopback listener", "could not be made")))
}
