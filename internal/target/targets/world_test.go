package targets_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestNoPerimeterOpensTheCatalogsRowsToTheWorld(t *testing.T) {
	for _, name := range []string{"aws", "gcp", "ibm", "metal-stack"} {
		render := func(rows ...string) string {
			r, err := targets.Generate(named(name), clusterOf(nil, rows...))
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			NewWithT(t).Expect(r.Findings).To(BeEmpty(), name)
			return targettest.Text(r.Files[0])
		}
		toTheWorld := MatchRegexp(`(CidrIp|sourceRanges|cidr_block|from)\W+0\.0\.0\.0/0`)
		NewWithT(t).Expect(render("master tcp/6385 any catalog", "master udp/68 any catalog optional",
			"master tcp/22623 any catalog", "master tcp/10256 any catalog")).NotTo(toTheWorld, name)
		NewWithT(t).Expect(render("master tcp/6385 any catalog", "master tcp/6385 any custom")).To(toTheWorld, name)
	}
}
