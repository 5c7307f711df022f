package page

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
)

// Kind is what a format is for, as the page heads it.
type Kind string

// The kinds.
const (
	OfMatrix  Kind = "The matrix"
	OfNodes   Kind = "The rules of each group's nodes"
	OfTargets Kind = "Rules for clouds and other firewalls"
)

// Download is one format's files, which the page carries within itself.
type Download struct {
	Format string
	Kind   Kind
	Files  []File
	// Refusal says why there are no files.
	Refusal string
	// Failures says why they do not serve as they are.
	Failures, Warnings, Notes []string
}

// File is printed straight into the page, so that a large one is never held.
type File struct {
	Name  string
	Print func(io.Writer) error
}

// shelf is the downloads of one kind.
type shelf struct {
	Kind      Kind
	Downloads []Download
}

// OfNodes reports whether the downloads are the nodes' own rules.
func (s shelf) OfNodes() bool { return s.Kind == OfNodes }

// Shelves sorts the downloads by kind. Formats that are refused for one reason share a line.
func (v *view) Shelves() (shelves []shelf) {
	for _, d := range v.Downloads {
		if len(shelves) == 0 || shelves[len(shelves)-1].Kind != d.Kind {
			shelves = append(shelves, shelf{Kind: d.Kind})
		}
		s := &shelves[len(shelves)-1]
		alike := slices.IndexFunc(s.Downloads, func(other Download) bool { return other.Refusal == d.Refusal })
		if d.Refusal != "" && alike >= 0 {
			s.Downloads[alike].Format += ", " + d.Format
		} else {
			s.Downloads = append(s.Downloads, d)
		}
	}
	return shelves
}

// unsafeInName keeps a group's name from bringing markup into an attribute. See twiceSafe.
var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Link writes a link that saves a file, with no script and no server. It writes past the template, which would hold
// several copies of the content, and so leaves nothing for that to print.
func (v *view) Link(f File) (template.HTML, error) {
	name := unsafeInName.ReplaceAllString(f.Name, "_")
	if _, err := fmt.Fprintf(v.out, `<a download="%s" href="data:application/octet-stream;base64,`, name); err != nil {
		return "", err
	}
	encoder := base64.NewEncoder(base64.StdEncoding, v.out)
	if err := f.Print(encoder); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if err := encoder.Close(); err != nil {
		return "", err
	}
	_, err := fmt.Fprintf(v.out, `">%s</a>`, name)
	return "", err
}
