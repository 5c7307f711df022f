package cluster

import (
	"fmt"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// The shortest ways to close a gap.
const (
	addDump     = `add a dump made as "Making a complete dump" in docs/reference/dumps.md says, with another --from`
	grantRole   = "grant what manifests/rbac-read.yaml does"
	tryAgain    = "try again once the API server serves it"
	replaceFile = "save it again, or leave it out and " + addDump
)

func (b *builder) gapf(kind matrix.GapKind, format string, args ...any) {
	b.kept.Gaps = append(b.kept.Gaps, matrix.Gap{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

func (b *builder) assumef(format string, args ...any) {
	b.kept.Assumed = append(b.kept.Assumed, fmt.Sprintf(format, args...))
}

// loss is what it costs when an optional kind cannot be read.
type loss struct {
	// without says what may then be missing.
	without string
	// cover opens all that the kind could ask for, and covered says so. A loss that has none is a gap, unless it is
	// harmless: no port depends on the kind.
	cover    fact
	covered  string
	harmless bool
}

var (
	timeLoss = loss{
		without: "UDP 123 is missing if chronyd serves time",
		cover:   func(b *builder) { b.kept.Profile.MayServeTime = true },
		covered: "UDP 123 is open in case chronyd serves time",
	}
	provisioningLoss = loss{
		without: "UDP 67, 69 and 547 are missing if provisioning is managed",
		cover:   func(b *builder) { b.kept.Profile.ManagedProvisioning = true },
		covered: "UDP 67, 69 and 547 are open in case provisioning is managed",
	}
	bfdLoss = loss{
		without: "UDP 3784, 3785 and 4784 are missing if BFD is in use",
		cover:   usesBFD, covered: "UDP 3784, 3785 and 4784 are open where FRR runs, in case BFD is in use",
	}
	operatorLoss = loss{
		without: "no port is credited to its operator, and an operator's own matrix lacks them", harmless: true,
	}
)

// lose records that something could not be read, for a cause that is a whole clause.
func (b *builder) lose(l loss, why, remedy string) {
	switch {
	case l.harmless, b.lenient:
		b.assumef("%s, so %s", why, l.without)
	case l.cover != nil:
		l.cover(b)
		b.assumef("%s, so %s", why, l.covered)
	default:
		b.gapf(matrix.GapConfiguration, "%s, so %s: %s", why, l.without, remedy)
	}
}
