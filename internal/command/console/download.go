package console

import (
	"bytes"

	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
)

func namesOf(formats []format.Format) []string {
	names := []string{}
	for _, f := range formats {
		names = append(names, f.Name)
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

func downloadOf(f format.Format, found format.Subject) (download, error) {
	rendering, err := f.Render(found)
	if err != nil {
		return download{}, err
	}
	failures, warnings := f.Remarks(rendering)
	file := f.AsOne(rendering.Files)
	var content bytes.Buffer
	err = file.Print(&content)
	return download{
		Name: file.Name, Content: content.Bytes(), Gaps: gapsOf(found.Survey.Matrix, found.Survey.Warnings),
		Failures: append([]string{}, failures...), Warnings: append([]string{}, warnings...),
		Notes: append([]string{}, rendering.Notes...),
	}, err
}
