package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// ground is one thing on which a verdict rests. Mark is yes only if it leaves nothing unproved.
type ground struct {
	Name, Text string
	Mark       answer
}

// share marks how many of some things were checked.
func share(checked, all int) answer {
	switch checked {
	case all:
		return yes
	case 0:
		return unchecked
	}
	return partly
}

// Basis says what a run's verdict rests on, so that nobody takes it for more.
func (v *view) Basis() []ground {
	suites := ground{"Suites", "None ran.", share(len(v.Run.Ran), len(v.Run.Ran)+len(v.Run.NotRun))}
	if len(v.Run.Ran) > 0 {
		suites.Text = "Ran: " + strings.Join(v.Run.Ran, ", ") + "."
	}
	if suites.Mark == partly {
		suites.Text += " Not run: " + strings.Join(v.Run.NotRun, ", ") + "."
	}
	if v.Survey == nil {
		return []ground{suites}
	}
	gaps := ground{"Gaps", "None: the matrix was derived from all that it needs.", yes}
	if n := len(v.Gaps()); n > 0 {
		gaps.Text, gaps.Mark = "The matrix has "+progress.Count(n, "gap")+", and may lack rows.", no
	}
	return []ground{suites, gaps, v.listenersRead(), v.unprovable(), v.documentsBasis()}
}

func (v *view) listenersRead() ground {
	read, all := 0, 0
	for _, group := range v.Groups {
		for _, node := range group.Nodes {
			all++
			if _, has := v.Survey.Readings[node]; has && v.Survey.Unread[node] == nil {
				read++
			}
		}
	}
	return ground{"Listeners", fmt.Sprintf("Read on %d of %s.", read, progress.Count(all, "node")), share(read, all)}
}

func (v *view) unprovable() ground {
	g := ground{Name: "Not provable", Mark: unchecked}
	var ports []string
	for _, probe := range slices.SortedFunc(slices.Values(v.Probes), func(a, b Probe) int {
		return int(a.Port) - int(b.Port)
	}) {
		if probe.Arrived+probe.Lost == 0 {
			ports = append(ports, fmt.Sprint("tcp/", probe.Port))
		}
	}
	const named = 8
	switch {
	case v.Rules == nil:
		g.Text = "No rules were loaded, so no packet was sent to prove them."
	case len(v.Probes) == 0:
		g.Text = "No listed port was probed."
	case len(ports) > 0:
		g.Mark, g.Text = partly, progress.Abridge(slices.Compact(ports), named)+
			": on some node, a probe did not arrive even without the rules. Only TCP ports are probed."
	default:
		g.Text, g.Mark = "Nothing: every probe was conclusive. Only TCP ports are probed.", yes
	}
	return g
}

func (v *view) documentsBasis() ground {
	if v.Document == nil {
		return ground{"Document", "There is none for this cluster.", unchecked}
	}
	all := len(v.Document.Matrix.Flows())
	return ground{"Document", v.Document.Name + ". " + v.Comparison.Basis(), share(all-v.Comparison.inferred(), all)}
}

func (c comparison) inferred() (n int) {
	confirmed := func(r matrix.Reason) bool { return r.Evidence != matrix.Inferred }
	for _, flow := range c.Matrix.Flows() {
		if len(flow.Reasons) > 0 && !slices.ContainsFunc(flow.Reasons, confirmed) {
			n++
		}
	}
	return n
}

// Basis says how much of the document nobody has published or seen.
func (c comparison) Basis() string {
	const meaning = "inferred: reasoned from how components work, and not confirmed on such a cluster."
	switch n, all := c.inferred(), len(c.Matrix.Flows()); n {
	case 0:
		return "None of its rows is marked as inferred."
	case all:
		return "It is wholly " + meaning
	default:
		return fmt.Sprintf("Of its %d rows, %d are %s", all, n, meaning)
	}
}
