package console

import (
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// view is the answer of /api/v1/matrix. web/src/api.ts has the same types.
type view struct {
	Cluster string    `json:"cluster"`
	Read    time.Time `json:"read,omitzero"`
	Groups  []string  `json:"groups"`
	Rows    []row     `json:"rows"`
	// Denied is the rows that are closed on purpose.
	Denied []row `json:"denied"`
	// Gaps says why the matrix may be incomplete. Its own gaps come first, each behind its kind.
	Gaps       []string   `json:"gaps"`
	Comparison comparison `json:"comparison"`
	Formats    []string   `json:"formats"`
}

type row struct {
	Group     string          `json:"group"`
	Protocol  matrix.Protocol `json:"protocol"`
	MinPort   uint16          `json:"minPort"`
	MaxPort   uint16          `json:"maxPort"`
	Namespace string          `json:"namespace"`
	Service   string          `json:"service"`
	Pod       string          `json:"pod"`
	Container string          `json:"container"`
	Optional  bool            `json:"optional"`
	// Sources is whom the row is for, or against. Enforced is whom rules admit without --restrict-sources, if not anyone.
	Sources  []string `json:"sources"`
	Enforced []string `json:"enforced"`
	// Detail says where the row comes from.
	Detail string `json:"detail"`
	// Documented is null if there is no document, and for a row that is denied.
	Documented *bool `json:"documented"`
}

// comparison has either the Document's name, or the Problem that kept the matrix from being held against one.
type comparison struct {
	Document string           `json:"document"`
	Problem  string           `json:"problem"`
	Findings []matrix.Finding `json:"findings"`
	Warnings []string         `json:"warnings"`
}

// emptyView has no list that JSON would make null.
func emptyView() view {
	return view{
		Groups: []string{}, Rows: []row{}, Denied: []row{}, Gaps: []string{}, Formats: []string{},
		Comparison: comparison{Findings: []matrix.Finding{}, Warnings: []string{}},
	}
}

func viewOf(facts page.Page, formats []format.Format) view {
	v, s := emptyView(), *facts.Survey
	v.Cluster, v.Formats, v.Comparison.Problem = s.Profile.String(), namesOf(formats), facts.NoDocument
	v.Read = facts.Read.UTC().Truncate(time.Second)
	generated := s.Generated()
	doubts := generated.Warnings
	for _, finding := range generated.Findings {
		doubts = append(doubts, finding.Message)
	}
	v.Gaps = gapsOf(s.Matrix, doubts)
	for _, group := range s.Groups {
		if len(group.Nodes) > 0 {
			v.Groups = append(v.Groups, group.Name)
		}
	}

	var undocumented []matrix.Finding
	if doc := facts.Document; doc != nil {
		s.Strict = true // an add-on's port is a difference too, though the gate lets it pass
		missing := s.Undocumented(*doc)
		undocumented = missing.Findings
		v.Comparison.Document = doc.Name
		v.Comparison.Findings = append(v.Comparison.Findings, slices.Concat(undocumented, s.Unused(*doc).Findings)...)
		v.Comparison.Warnings = append(v.Comparison.Warnings, missing.Warnings...)
	}
	for _, flow := range s.Matrix.Flows() {
		r := rowOf(flow)
		if facts.Document != nil {
			r.Documented = new(!slices.ContainsFunc(undocumented, r.overlaps))
		}
		v.Rows = append(v.Rows, r)
	}
	for _, flow := range s.Matrix.Denied() {
		v.Denied = append(v.Denied, rowOf(flow))
	}
	return v
}

// gapsOf returns a matrix's gaps, and then the doubts that do not repeat one.
func gapsOf(m matrix.Matrix, doubts []string) []string {
	lines := []string{}
	for _, gap := range m.Gaps() {
		lines = append(lines, string(gap.Kind)+": "+gap.Message)
		doubts = slices.DeleteFunc(slices.Clone(doubts), func(doubt string) bool {
			return strings.Contains(doubt, gap.Message)
		})
	}
	return append(lines, doubts...)
}

func rowOf(flow matrix.Flow) row {
	owner := flow.Owner()
	r := row{
		Group: flow.Group, Protocol: flow.Protocol,
		MinPort: flow.Ports.Min, MaxPort: flow.Ports.Max,
		Namespace: owner.Namespace, Service: owner.Service, Pod: owner.Pod, Container: owner.Container,
		Optional: flow.Optional(),
		Sources:  append([]string{}, flow.Sources().List()...), Enforced: []string{},
	}
	if !flow.Denied {
		r.Enforced = append(r.Enforced, flow.Enforced().List()...)
	}
	if len(flow.Reasons) > 0 {
		r.Detail = flow.Reasons[0].Detail
	}
	return r
}

func (r row) overlaps(f matrix.Finding) bool {
	return f.MinPort <= r.MaxPort && r.MinPort <= f.MaxPort && f.Protocol == r.Protocol &&
		(r.Group == matrix.EveryGroup || r.Group == f.Group)
}
