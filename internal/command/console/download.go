package console

import (
	"archive/zip"
	"bytes"
	"slices"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/target"
	"github.com/commatrix-tests/commatrix-tests/internal/target/audit"
)

// Format is something to download. Render is called for several users at once.
type Format struct {
	Name   string
	Render func(page.Page) (target.Rendering, error)
}

func namesOf(formats []Format) []string {
	names := []string{}
	for _, format := range formats {
		names = append(names, format.Name)
	}
	return names
}

// download is the answer of /api/v1/downloads. The file travels with what was said of it, so that no caller gets the
// one without the other.
type download struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
	// Failures says why the file does not serve as it is, and Gaps why the matrix behind it may be incomplete.
	Failures []string `json:"failures"`
	Gaps     []string `json:"gaps"`
	Warnings []string `json:"warnings"`
	Notes    []string `json:"notes"`
}

func (f Format) download(found page.Page) (download, error) {
	rendering, err := f.Render(found)
	if err != nil {
		return download{}, err
	}
	d := download{
		Failures: []string{}, Gaps: gapsOf(found.Survey.Matrix, found.Survey.Warnings),
		Warnings: append([]string{}, rendering.Warnings...), Notes: append([]string{}, rendering.Notes...),
	}
	for _, finding := range rendering.Findings {
		if !audit.Fails(finding) {
			d.Warnings = append(d.Warnings, f.Name+" cannot allow less: "+finding.Message)
		} else if !slices.Contains(d.Failures, finding.Message) {
			d.Failures = append(d.Failures, finding.Message)
		}
	}
	if len(rendering.Files) == 1 {
		var content bytes.Buffer
		err = rendering.Files[0].Print(&content)
		d.Name, d.Content = rendering.Files[0].Name, content.Bytes()
		return d, err
	}
	d.Name = "communication-matrix-" + f.Name + ".zip"
	d.Content, err = archive(rendering.Files)
	return d, err
}

func archive(files []output.File) ([]byte, error) {
	var content bytes.Buffer
	out := zip.NewWriter(&content)
	for _, file := range files {
		entry, err := out.CreateHeader(&zip.FileHeader{Name: file.Name, Method: zip.Deflate, Modified: time.Now()})
		if err != nil {
			return nil, err
		}
		if err := file.Print(entry); err != nil {
			return nil, err
		}
	}
	err := out.Close()
	return content.Bytes(), err
}
