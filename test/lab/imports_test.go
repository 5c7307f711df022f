//go:build linux

package lab_test

import (
	"strings"
	"testing"
)

// A stand-in that shared code with the product would share its mistakes, and could not show them.
func TestTheLabImportsNoProductCode(t *testing.T) {
	const module = "github.com/commatrix-tests/commatrix-tests/"
	const program = module + "cmd/commatrix-lab"
	packages := output(t, "go", "list", "-deps", program)
	for _, standIn := range []string{"mco", "cvo"} {
		if !strings.Contains(packages, module+"test/lab/internal/"+standIn+"\n") {
			t.Errorf("the stand-in %s is not among the packages that this test looks at", standIn)
		}
	}
	for path := range strings.FieldsSeq(packages) {
		own := path == program || strings.HasPrefix(path+"/", module+"test/lab/")
		// That package holds only what the linker is told of the commit.
		if strings.HasPrefix(path, module) && !own && path != module+"internal/version" {
			t.Errorf("the lab imports %s", path)
		}
	}
}
