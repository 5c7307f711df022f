package matrixfile

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// WriteOptions says how to write a matrix. The zero value is what WriteCSV does.
type WriteOptions struct {
	// Format is CSV if empty.
	Format Format
	// Wide appends the columns Sources, Path, Evidence, Operator and Action to a table. JSON and YAML always have them,
	// and so has a table with a deny, or with a user's sources. Interfaces follows if a row names one.
	Wide bool
}

// Write writes one row or entry for each flow, with its best-evidenced owner and the union of its sources.
func Write(w io.Writer, m matrix.Matrix, opts WriteOptions) error {
	format, err := ParseFormat(string(cmp.Or(opts.Format, CSV)))
	if err != nil {
		return err
	}
	rows := m.Rows()
	columns := columnsFor(rows, opts.Wide)
	switch format {
	case JSON:
		return writeJSON(w, m)
	case YAML:
		return writeYAML(w, m)
	case Markdown:
		return writeMarkdown(w, m, columns)
	case AsciiDoc:
		return writeAdoc(w, m, columns)
	}
	table := csv.NewWriter(w)
	_ = table.Write(titles(columns)) // Error tells of any
	for _, flow := range rows {
		_ = table.Write(cells(flow, columns, asText))
	}
	table.Flush()
	return table.Error()
}

// columnsFor leaves out no column without which a row would open more than its author meant.
func columnsFor(rows []matrix.Flow, wide bool) []column {
	narrows := func(r matrix.Reason) bool { // the catalog's sources come back by themselves
		return r.Evidence == matrix.FromFile && r.Enforced != matrix.Sources{} && r.Enforced.String() != matrix.SourceAny
	}
	for _, row := range rows {
		if !row.Interfaces.All() {
			return append(slices.Clone(wideColumns), colInterfaces)
		}
		_, catalogued := row.From(matrix.FromCatalog)
		annotated := !catalogued && row.Enforced() != matrix.Sources{} && row.Enforced().String() != matrix.SourceCluster
		wide = wide || row.Denied || annotated || slices.ContainsFunc(row.Reasons, narrows)
	}
	if wide {
		return wideColumns
	}
	return narrowColumns
}

// WriteCSV writes a header and one row for each flow, with its best-evidenced owner.
func WriteCSV(w io.Writer, m matrix.Matrix) error { return Write(w, m, WriteOptions{}) }

// cells returns the values of as many of the columns as a table has.
func cells(flow matrix.Flow, columns []column, escape func(string) string) []string {
	owner := flow.Owner()
	values := []string{
		string(flow.Direction), string(flow.Protocol), flow.Ports.String(),
		owner.Namespace, owner.Service, owner.Pod, owner.Container, flow.Group, strconv.FormatBool(flow.Optional()),
		flow.Sources().String(), string(pathOf(flow)), string(evidenceOf(flow)), owner.Operator,
		string(flow.Action()), flow.Interfaces.String(),
	}[:len(columns)]
	for i, value := range values {
		values[i] = escape(progress.Plain(value))
	}
	return values
}

// pathOf never says "nat" of a flow that may also cross the input hook.
func pathOf(flow matrix.Flow) matrix.Path {
	switch {
	case flow.Translated():
		return matrix.PathNAT
	case slices.ContainsFunc(flow.Reasons, func(r matrix.Reason) bool { return r.Path == matrix.PathHost }):
		return matrix.PathHost
	}
	return ""
}

func evidenceOf(flow matrix.Flow) matrix.Evidence {
	if len(flow.Reasons) == 0 {
		return ""
	}
	return flow.Reasons[0].Evidence
}

var spaces = strings.NewReplacer("\n", " ", "\t", " ")

// asText keeps a spreadsheet from running any part of a cell as a formula. One that splits lines at semicolons or tabs
// pays no heed to quotes in mid-line. fromText takes the marks away again.
func asText(cell string) string {
	parts := strings.Split(spaces.Replace(cell), ";")
	for i, part := range parts {
		if looksLikeFormula(part) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func fromText(cell string) string {
	parts := strings.Split(cell, ";")
	for i, part := range parts {
		if looksLikeFormula(part) {
			parts[i] = strings.TrimPrefix(part, "'")
		}
	}
	return strings.Join(parts, ";")
}

func looksLikeFormula(cell string) bool {
	cell = strings.TrimLeftFunc(cell, func(r rune) bool { return r == '\'' || r == '"' || unicode.IsSpace(r) })
	return strings.IndexAny(cell, "=+-@\uff1d\uff0b\uff0d\uff20") == 0
}
