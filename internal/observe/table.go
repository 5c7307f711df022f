// Package observe finds out who really talks to the nodes, and to whom they talk. Each node records its traffic in a
// table that drops nothing, and that a timer on the node removes unless the client keeps asking.
package observe

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
)

// firstEphemeral starts the range from which Linux gives clients their ports by default.
const firstEphemeral = 32768

//go:embed table.nft.tmpl
var tableSource string

// Rules returns the table of a holder, as input for "nft -f".
func Rules(holder string) (string, error) {
	table, err := template.New("table").Parse(tableSource)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = table.Execute(&text, struct {
		Table, Overflow, Timeout string
		Classes                  []recorder.Class
		Ways                     []string
		Size, Ephemeral          int
	}{
		Table: recorder.ObserverPrefix + holder, Overflow: recorder.Overflow,
		Timeout: fmt.Sprintf("%.0fm", recorder.ObserverTimeout.Minutes()),
		Classes: recorder.Observed, Ways: []string{"in", "out"}, Size: recorder.Size, Ephemeral: firstEphemeral,
	})
	return text.String(), err
}
