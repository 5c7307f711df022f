// Package page writes a matrix, and what a run found out about it, as one HTML file that needs no other.
package page

import (
	"bytes"
	"html/template"

	"github.com/commatrix-tests/commatrix-tests/internal/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
)

// Page is all that a page shows.
type Page struct {
	// Place is the API server's address or the dump's name, and Version that of the program.
	Place, Version string
	Facts
}

// Facts is what is known of a cluster's matrix. What is left out is shown as not checked.
type Facts struct {
	Survey *verdict.Survey
	// Document is nil if there is none, and NoDocument then says why.
	Document   *documented.Document
	NoDocument string
}

// FactsOf returns the facts of a matrix alone: the survey, and its document if there is one.
func FactsOf(survey *verdict.Survey, documents documented.Source) Facts {
	doc, err := documents.For(survey.Profile)
	if err != nil {
		return Facts{Survey: survey, NoDocument: err.Error()}
	}
	return Facts{Survey: survey, Document: &doc}
}

// Render returns the page.
func Render(p Page) ([]byte, error) {
	t, err := template.New("").Parse(`<!DOCTYPE html><html lang="en"><meta charset="utf-8">
<title>Communication matrix</title><h1>Communication matrix</h1><p>{{.Place}}</p><table>
{{range .Survey.Matrix.Flows}}<tr><td>{{.Group}}<td>{{.}}<td>{{.Owner.Namespace}}<td>{{.Owner.Pod}}
{{end}}</table></html>`)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, p)
	return text.Bytes(), err
}
