package matrixfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// column is what a column of the file means.
type column string

const (
	colDirection column = "Direction"
	colProtocol  column = "Protocol"
	colPort      column = "Port"
	colNamespace column = "Namespace"
	colService   column = "Service"
	colPod       column = "Pod"
	colContainer column = "Container"
	colGroup     column = "NodeGroup"
	colOptional  column = "Optional"
	colSince     column = "Since"
	colUntil     column = "Until"
	colBasis     column = "Basis"
)

// columnByTitle is keyed by a title's letters alone, in lower case.
var columnByTitle = map[string]column{
	"direction": colDirection, "protocol": colProtocol, "proto": colProtocol, "port": colPort, "ports": colPort,
	"namespace": colNamespace, "service": colService, "pod": colPod, "container": colContainer,
	"nodegroup": colGroup, "noderole": colGroup, "nodepool": colGroup, "group": colGroup, "role": colGroup,
	"pool": colGroup, "optional": colOptional, "since": colSince, "until": colUntil, "basis": colBasis,
}

// layout is how a file's rows are to be read.
type layout struct {
	separator rune
	index     map[column]int
	width     int
	// unknown holds the titles that mean nothing to this reader.
	unknown []string
	// headerLine counts from 1.
	headerLine int
}

// findLayout looks for the header, passing over any title above it.
func findLayout(lines []string) (layout, error) {
	for i, line := range lines {
		for _, separator := range ",;\t|" {
			titles, err := newReader(line, separator).Read()
			if err != nil {
				continue
			}
			l, err := layoutOf(titles)
			if !l.has(colProtocol) || !l.has(colPort) {
				continue
			}
			if err != nil {
				return layout{}, fmt.Errorf("line %d: %w", i+1, err)
			}
			l.separator, l.headerLine = separator, i+1
			return l, nil
		}
	}
	return layout{}, errors.New("no line names the columns Protocol and Port: a matrix is a CSV file with the header " +
		strings.Join(header, ","))
}

func layoutOf(titles []string) (layout, error) {
	l := layout{index: map[column]int{}, width: len(titles)}
	var err error
	for i, title := range titles {
		c, known := columnByTitle[letters(title)]
		switch {
		case known && l.has(c):
			err = fmt.Errorf("columns %q and %q both give the %s: remove one", titles[l.index[c]], title, c)
		case known:
			l.index[c] = i
		case strings.TrimSpace(title) != "":
			l.unknown = append(l.unknown, title)
		}
	}
	// A row without a group opens its port on all nodes, which a mistyped title must not bring about.
	if err == nil && !l.has(colGroup) && len(l.unknown) > 0 {
		err = fmt.Errorf("no column is NodeGroup, and %q is not a known one: rename it, or add a NodeGroup column",
			l.unknown[0])
	}
	return l, err
}

func (l layout) has(c column) bool {
	_, found := l.index[c]
	return found
}

func letters(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t' // it would swallow the empty cells of a tab-separated row
	return r
}
