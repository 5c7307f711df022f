package matrixfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// ReadOptions says how to read a matrix. The zero value reads every row.
type ReadOptions struct {
	// Release, such as "4.20" or "v1.34.3", leaves out the rows whose Since and Until columns exclude it.
	Release string
}

// ReadFile reads the matrix at path, as Read does.
func ReadFile(path string, opts ReadOptions) (matrix.Matrix, error) {
	file, err := os.Open(path)
	if err != nil {
		return matrix.Matrix{}, err
	}
	defer file.Close()
	return Read(file, path, opts)
}

// Read reads a matrix in CSV, as people and spreadsheets save it. Only the Protocol and Port columns are required.
// An error starts with name and gives the line and the cause; no row is ever passed over for being wrong.
func Read(r io.Reader, name string, opts ReadOptions) (matrix.Matrix, error) {
	release, err := parseRelease("release", opts.Release)
	if err != nil {
		return matrix.Matrix{}, fmt.Errorf("%s: %w", name, err)
	}
	text, err := readText(r)
	if err != nil {
		return matrix.Matrix{}, fmt.Errorf("%s: %w", name, err)
	}
	flows, err := readCSV(text, name, release)
	if err != nil {
		return matrix.Matrix{}, fmt.Errorf("%s: %w", name, err)
	}
	return matrix.New(flows...), nil
}

func readCSV(text, name string, release *version.Version) ([]matrix.Flow, error) {
	lines := strings.Split(text, "\n")
	l, err := findLayout(lines)
	if err != nil {
		return nil, err
	}
	for i, line := range lines[:l.headerLine-1] {
		if cells, err := newReader(line, l.separator).Read(); err == nil && (row{l, cells}).isData() {
			return nil, fmt.Errorf("line %d: this row stands above the header: move the header to the top", i+1)
		}
	}

	if err := refuseDoubtfulComments(l, lines); err != nil {
		return nil, err
	}

	var flows []matrix.Flow
	reader := newReader(strings.Join(lines[l.headerLine:], "\n"), l.separator)
	reader.Comment = '#'
	for {
		cells, err := reader.Read()
		var syntax *csv.ParseError
		switch {
		case errors.Is(err, io.EOF):
			return flows, nil
		case errors.As(err, &syntax):
			return nil, fmt.Errorf("line %d: %w", l.headerLine+syntax.StartLine, syntax.Err)
		case err != nil:
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		line += l.headerLine

		r := row{l, cells}
		if r.isEmpty() || r.isHeader() {
			continue
		}
		flow, err := r.flow(fmt.Sprintf("line %d of %s", line, name))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		holds, err := r.holdsIn(release)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if holds {
			flows = append(flows, flow)
		}
	}
}

// refuseDoubtfulComments stops at a row that starts with "#" in a column of free text. That may be a ticket's number
// as well as a comment, and a guess would lose a port or open one.
func refuseDoubtfulComments(l layout, lines []string) error {
	if slices.Contains(slices.Collect(maps.Values(l.index)), 0) {
		return nil
	}
	for i, line := range lines[l.headerLine:] {
		if !strings.HasPrefix(line, "#") {
			continue
		}
		if cells, err := newReader(line, l.separator).Read(); err == nil && (row{l, cells}).isData() {
			return fmt.Errorf(`line %d: the row starts with "#": remove that to keep the row, or else remove the row`,
				l.headerLine+i+1)
		}
	}
	return nil
}
