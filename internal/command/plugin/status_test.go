package plugin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/enforce"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestStatusClaimsNothingAboutANodeThatWasNotRead(t *testing.T) {
	g := NewWithT(t)
	finding := func(kind matrix.FindingKind) []matrix.Finding {
		return []matrix.Finding{matrix.NewFinding(kind, matrix.Flow{Group: "worker"}, "why")}
	}
	var out strings.Builder
	g.Expect(writeStatus(&out, []enforce.Node{
		{Name: "w1", Group: "worker", Mode: "unknown", Findings: finding(matrix.Unknown)},
		{Name: "w2", Group: "worker", Mode: "none", Findings: finding(matrix.Missing)},
	}, nil, outputFlag{})).To(MatchError(cli.ErrFailed))
	g.Expect(out.String()).To(MatchRegexp(`w1 +worker +unknown +unknown +unknown\n`))
	g.Expect(out.String()).To(MatchRegexp(`w2 +worker +none +false +1 finding\n`))
}
