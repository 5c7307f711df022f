// Package render fills in the lab's embedded templates.
package render

import (
	"bytes"
	"fmt"
	"strings"
	"text/template"

	"golang.org/x/tools/txtar"
)

// Template is a template that is rendered from a value of type T.
type Template[T any] struct{ parsed *template.Template }

// Must parses a template that is part of the program, and panics if it is malformed.
func Must[T any](name, text string) Template[T] {
	funcs := template.FuncMap{"join": strings.Join}
	return Template[T]{template.Must(template.New(name).Funcs(funcs).Parse(text))}
}

// Bytes renders the template.
func (t Template[T]) Bytes(data T) ([]byte, error) {
	var out bytes.Buffer
	if err := t.parsed.Execute(&out, data); err != nil {
		return nil, fmt.Errorf("rendering %s: %w", t.parsed.Name(), err)
	}
	return out.Bytes(), nil
}

// Files renders a template that is a txtar archive: a comment, then files that each start with "-- path --".
func (t Template[T]) Files(data T) ([]txtar.File, error) {
	text, err := t.Bytes(data)
	if err != nil {
		return nil, err
	}
	return txtar.Parse(text).Files, nil
}
