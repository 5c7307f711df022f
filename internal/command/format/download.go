package format

import (
	"archive/zip"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
)

// maxRows is the size up to which a page carries every format. All together take some 2 kB for each row.
const maxRows = 5000

// ForPage returns the downloads that a page carries. A format that is refused says why.
func ForPage(s Subject) (downloads []page.Download) {
	rows := len(s.Survey.Matrix.Rows())
	for _, f := range All() {
		d := page.Download{Format: f.Name, Kind: f.Kind}
		switch {
		case f.Name == HTML:
			continue
		case s.Operator != "" && f.Kind != page.OfMatrix:
			d.Refusal = "rules with one add-on's ports alone would cut a node off"
		case s.Group != "" && f.Kind == page.OfTargets:
			d.Refusal = "these are made for all groups together"
		case rows > maxRows && f.Name != "csv":
			d.Refusal = fmt.Sprintf(`a page with more than %d rows carries only the CSV: use "oc commatrix generate"`, maxRows)
		default:
			if err := f.fill(&d, s); err != nil {
				d.Refusal = err.Error()
			}
		}
		downloads = append(downloads, d)
	}
	return downloads
}

func (f Format) fill(d *page.Download, s Subject) error {
	rendering, err := f.Render(s)
	if err != nil {
		return err
	}
	d.Failures, d.Warnings = f.Remarks(rendering)
	d.Notes = rendering.Notes
	files := rendering.Files
	// A browser saves no folder, and a target's files are of use only together.
	nested := slices.ContainsFunc(files, func(file output.File) bool { return strings.Contains(file.Name, "/") })
	if nested || f.Kind == page.OfTargets && len(files) > 0 {
		files = []output.File{f.AsOne(files)}
	}
	for _, file := range files {
		d.Files = append(d.Files, page.File{Name: file.Name, Print: file.Print})
	}
	return nil
}

// Remarks returns why a rendering's files do not serve as they are, and what else their user should know.
func (f Format) Remarks(r target.Rendering) (failures, warnings []string) {
	warnings = slices.Clone(r.Warnings)
	for _, finding := range r.Findings {
		if !audit.Fails(finding) {
			warnings = append(warnings, f.Name+" cannot allow less: "+finding.Message)
		} else if !slices.Contains(failures, finding.Message) {
			failures = append(failures, finding.Message)
		}
	}
	return failures, warnings
}

// AsOne returns a lone file as it is, and several in a zip archive.
func (f Format) AsOne(files []output.File) output.File {
	if len(files) == 1 {
		return files[0]
	}
	return output.File{Name: "communication-matrix-" + f.Name + ".zip", Stream: func(w io.Writer) error {
		out := zip.NewWriter(w)
		for _, file := range files {
			// The earliest day that the format has, so that the same matrix gives the same archive.
			modified := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
			entry, err := out.CreateHeader(&zip.FileHeader{Name: file.Name, Method: zip.Deflate, Modified: modified})
			if err != nil {
				return err
			}
			if err := file.Print(entry); err != nil {
				return err
			}
		}
		return out.Close()
	}}
}
