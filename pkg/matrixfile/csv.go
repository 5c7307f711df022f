package matrixfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

func readCSV(text string, add func(record) error) error {
	lines := strings.Split(text, "\n")
	l, err := findLayout(lines)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(lines[:l.headerLine-1], l.isDataLine); i >= 0 {
		return atLine(i+1, errAboveHeader)
	}
	if err := refuseDoubtfulComments(l, lines); err != nil {
		return err
	}

	reader := newReader(strings.Join(lines[l.headerLine:], "\n"), l.separator)
	reader.Comment = '#'
	for {
		values, err := reader.Read()
		var syntax *csv.ParseError
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return atLine(l.headerLine+syntax.StartLine, syntax.Err)
		case err != nil:
			return err
		}
		for i, value := range values {
			values[i] = fromText(strings.TrimSpace(value))
		}
		line, _ := reader.FieldPos(0)
		if err := (row{l, values}).addTo(add, l.headerLine+line); err != nil {
			return err
		}
	}
}

// findLayout looks for the header, passing over any title above it. A header that is wrong comes with its layout.
func findLayout(lines []string) (layout, error) {
	for i, line := range lines {
		if !strings.Contains(letters(line), "proto") {
			continue
		}
		for _, separator := range ",;\t|" {
			names, err := newReader(line, separator).Read()
			if err != nil {
				continue
			}
			if l, err := layoutOf(names); l.isMatrix() {
				l.separator, l.headerLine = separator, i+1
				return l, atLine(i+1, err)
			}
		}
	}
	return layout{}, errNoHeader
}

func (l layout) isDataLine(line string) bool {
	if !strings.ContainsRune(line, l.separator) {
		return false
	}
	values, err := newReader(line, l.separator).Read()
	return err == nil && isProtocol(row{l, values}.get(colProtocol))
}

// refuseDoubtfulComments stops at a row that starts with "#" in a column of free text. That may be a ticket's number
// as well as a comment, and a guess would lose a port or open one.
func refuseDoubtfulComments(l layout, lines []string) error {
	if slices.Contains(slices.Collect(maps.Values(l.index)), 0) {
		return nil
	}
	for i, line := range lines[l.headerLine:] {
		if strings.HasPrefix(line, "#") && l.isDataLine(line) {
			return fmt.Errorf(`line %d: the row starts with "#": remove that to keep the row, or else remove the row`,
				l.headerLine+i+1)
		}
	}
	return nil
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t' // it would swallow the empty cells of a tab-separated row
	return r
}
