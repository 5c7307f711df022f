package console

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestGapsComeFirstAndOnceInTheViewAndInADownload(t *testing.T) {
	g := NewWithT(t)
	m := targettest.Matrix("worker tcp/22").WithGaps(matrix.Gap{Kind: matrix.GapPlugin, Message: "no plugin is known"})
	facts := page.Facts{Survey: &judge.Survey{
		Result: &derive.Result{Matrix: m, Warnings: []string{"a strange pod", "no plugin is known"}},
	}}
	want := []string{"unknown-network-plugin: no plugin is known", "a strange pod"}
	g.Expect(viewOf(page.Page{Facts: facts}, nil).Gaps).To(Equal(want))
	csv := format.Format{Render: func(format.Subject) (target.Rendering, error) {
		return target.Rendering{Files: []output.File{{Name: "matrix.csv"}}}, nil
	}}
	g.Expect(downloadOf(csv, format.Subject{Page: page.Page{Facts: facts}})).To(HaveField("Gaps", want))
}
