package page

import (
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

// additions is every row that a failure asks for, as one file.
type additions struct {
	CSV   string
	Count int
	// Wide is set if it has more columns than a document.
	Wide bool
	// Entries is set if the matrix lacks some of them, and Document if that does.
	Entries  bool
	Document *documented.Document
	// Loaded is set if the matrix has one that the loaded rules lacked.
	Loaded bool
}

func additionsOf(v *view) *additions {
	rows := v.proposed()
	if len(rows.Rows()) == 0 {
		return nil
	}
	lacking := rows.Without(v.Survey.Matrix)
	narrowed, newClients := v.keepSources(rows)
	a := &additions{
		Count: len(rows.Rows()), Entries: newClients || len(lacking.Flows())+len(v.Undecided.Rows()) > 0,
		Loaded: v.Rules != nil && len(rows.Without(lacking).Without(v.Rules.Open).Flows()) > 0,
	}
	if a.Entries {
		rows = narrowed
		narrows := func(f matrix.Flow) bool { return f.Denied || f.Sources() != matrix.Sources{} }
		a.Wide = slices.ContainsFunc(rows.Rows(), narrows)
	}
	var text strings.Builder
	_ = matrixfile.Write(&text, rows, matrixfile.WriteOptions{Wide: a.Wide}) // a Builder cannot fail
	a.CSV = text.String()
	for _, group := range v.Groups {
		if v.Document != nil && len(rows.For(group.Name).Without(v.Survey.DocumentedFor(group, *v.Document)).Flows()) > 0 {
			a.Document = v.Document
		}
	}
	return a
}

// keepSources gives a row for a restricted port that port's sources, and the clients whose connections were dropped.
// As a custom entry without sources, it would open the port to anyone.
func (v *view) keepSources(rows matrix.Matrix) (_ matrix.Matrix, newClients bool) {
	admitted := map[place]matrix.Sources{}
	for _, r := range v.Rows {
		sources := r.Enforced()
		if v.RuleOptions.RestrictSources {
			sources = r.Restricted()
		}
		if sources != (matrix.Sources{}) {
			admitted[place{r.Group, r.Protocol, r.Ports}] = sources
		}
	}
	flows, lost := rows.Rows(), v.Dropped(true)
	for i, flow := range flows {
		sources, restricted := admitted[place{flow.Group, flow.Protocol, flow.Ports}]
		if !restricted || flow.Sources() != (matrix.Sources{}) {
			continue
		}
		for _, drop := range lost {
			if drop.Port == flow.String() && v.Survey.GroupOf(drop.Node) == flow.Group {
				clients, _ := matrix.ParseSources(strings.Join(drop.Sources, ",")) // which are addresses
				sources, newClients = sources.Union(clients), true
			}
		}
		flows[i].Reasons = []matrix.Reason{{Owner: flow.Owner(), Optional: flow.Optional(), Sources: sources}}
	}
	return matrix.New(flows...), newClients
}

// proposed returns the rows that a run's failures name or, for a matrix alone, those of the listeners without one.
func (v *view) proposed() matrix.Matrix {
	rows := v.Undecided.Rows()
	if v.Run == nil {
		for _, r := range v.Rows {
			if r.Unlisted {
				rows = append(rows, r.Flow)
			}
		}
		return matrix.New(rows...)
	}
	var text strings.Builder
	_ = matrixfile.WriteCSV(&text, matrix.Matrix{}) // the header
	for _, row := range v.Run.Proposed {
		text.WriteString(row + "\n")
	}
	named, _ := matrixfile.Read(strings.NewReader(text.String()), "", matrixfile.ReadOptions{}) // we wrote each
	return named.Union(v.Undecided)
}
