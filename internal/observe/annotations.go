package observe

import (
	"slices"

	"github.com/commatrix-tests/commatrix-tests/internal/ownership"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Annotation is the sources that a Service should state.
type Annotation struct {
	Namespace, Service string
	Sources            matrix.Sources
}

// Annotations returns what states the sources of the entries on their Services.
// An annotation holds for all of a Service's ports, so one with a port of whose clients nothing is known gets none.
func Annotations(survey *verdict.Survey, entries matrix.Matrix) (annotations []Annotation) {
	proposed := entries.Flows()
	for _, service := range survey.Services {
		serves := func(r matrix.Reason) bool {
			return r.Owner.Namespace == service.Namespace && r.Owner.Service == service.Name
		}
		stated, _ := matrix.ParseSources(service.Annotations[ownership.SourcesAnnotation]) // a bad one states nothing
		wanted, known := stated, true
		for _, row := range survey.Matrix.Flows() {
			if !slices.ContainsFunc(row.Reasons, serves) {
				continue
			}
			var seen matrix.Sources
			for _, entry := range proposed {
				if entry.Group == row.Group && entry.Protocol == row.Protocol && entry.Ports == row.Ports {
					seen = entry.Sources()
				}
			}
			// What the row states may come from another of its owners, whose clients the Service may share.
			known = known && seen.Union(row.Sources()) != matrix.Sources{}
			if seen != (matrix.Sources{}) {
				wanted = wanted.Union(seen).Union(row.Sources())
			}
		}
		if known && wanted != stated {
			annotations = append(annotations, Annotation{service.Namespace, service.Name, wanted})
		}
	}
	return annotations
}
