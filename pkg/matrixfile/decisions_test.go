package matrixfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

const decisions = "Protocol,Port,NodeGroup,Sources,Action\n" +
	"TCP,22,,10.0.0.0/8,\nTCP,22,,,Deny\nTCP,22,,10.9.0.0/16,deny\n89,,edge,,allow\n253,0,edge,,deny\n"

func decided(m matrix.Matrix) string {
	var all []string
	for _, row := range m.Rows() {
		all = append(all, strings.TrimSpace(fmt.Sprint(row.Action(), " ", row, " ", row.Sources())))
	}
	return strings.Join(all, "; ")
}

func TestDeniesAndProtocolsSurviveEveryWideFormat(t *testing.T) {
	const want = "allow ospf; allow tcp/22 10.0.0.0/8; deny ip/253; deny tcp/22 10.9.0.0/16; deny tcp/22"
	for _, format := range []matrixfile.Format{"csv", "json", "yaml", "markdown", "asciidoc"} {
		if got := decided(read(t, write(t, read(t, decisions), format))); got != want {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

func TestATableNeverDropsAUsersSourceInterfaceOrDeny(t *testing.T) {
	const head = "Protocol,Port,NodeGroup,Sources,Action,Interface\n"
	for rows, columns := range map[string]int{
		"TCP,22,,,,\n": 9, "TCP,22,,any,,\n": 9, "TCP,22,,10.0.0.0/8,,\n": 14, "TCP,22,,,deny,\n": 14, "TCP,22,,,,eth1\n": 15,
	} {
		var text strings.Builder
		given := read(t, head+rows)
		if err := matrixfile.WriteCSV(&text, given); err != nil {
			t.Fatal(err)
		}
		header, _, _ := strings.Cut(text.String(), "\n")
		before, after := given.Rows()[0], read(t, text.String()).Rows()[0]
		if strings.Count(header, ",")+1 != columns || before.Denied != after.Denied ||
			before.Enforced() != after.Enforced() || before.Interfaces != after.Interfaces {
			t.Errorf("%q became %q", rows, &text)
		}
	}
}
