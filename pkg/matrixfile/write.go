// Package matrixfile reads and writes matrix files: documented matrices, custom entries and generated output.
package matrixfile

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

var header = []string{
	"Direction", "Protocol", "Port", "Namespace", "Service", "Pod", "Container", "NodeGroup", "Optional",
}

// WriteCSV writes a header and one row for each flow, with its best-evidenced owner.
func WriteCSV(w io.Writer, m matrix.Matrix) error {
	rows := [][]string{header}
	for _, flow := range m.Flows() {
		rows = append(rows, cells(flow))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// CSVRow returns the row that WriteCSV would write for a flow, without the line end.
func CSVRow(flow matrix.Flow) string {
	var row strings.Builder
	_ = csv.NewWriter(&row).WriteAll([][]string{cells(matrix.New(flow).Flows()[0])}) // a Builder cannot fail
	return strings.TrimSuffix(row.String(), "\n")
}

func cells(flow matrix.Flow) []string {
	owner := flow.Owner()
	return []string{
		string(flow.Direction), string(flow.Protocol), flow.Ports.String(),
		asText(owner.Namespace), asText(owner.Service), asText(owner.Pod), asText(owner.Container),
		asText(flow.Group), strconv.FormatBool(flow.Optional()),
	}
}

// asText keeps a spreadsheet from running a cell as a formula. fromText undoes it.
func asText(cell string) string {
	if looksLikeFormula(cell) {
		return "'" + cell
	}
	return cell
}

func fromText(cell string) string {
	if rest, quoted := strings.CutPrefix(cell, "'"); quoted && looksLikeFormula(rest) {
		return rest
	}
	return cell
}

func looksLikeFormula(cell string) bool {
	cell = strings.TrimLeft(cell, "' \t\r\n")
	return cell != "" && strings.ContainsRune("=+-@", rune(cell[0]))
}
