package plugin

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/observe"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// portTraffic is an observe.Port in JSON.
type portTraffic struct {
	Group    string          `json:"group"`
	Protocol matrix.Protocol `json:"protocol"`
	MinPort  uint16          `json:"minPort"`
	MaxPort  uint16          `json:"maxPort"`
	State    observe.State   `json:"state"`
	Peers    []observe.Peer  `json:"peers"`
	Needed   bool            `json:"needed"`
	Why      string          `json:"why"`
}

func trafficOf(ports []observe.Port) []portTraffic {
	list := []portTraffic{}
	for _, p := range ports {
		list = append(list, portTraffic{
			Group: p.Flow.Group, Protocol: p.Flow.Protocol, MinPort: p.Flow.Ports.Min, MaxPort: p.Flow.Ports.Max,
			State: p.State, Peers: append([]observe.Peer{}, p.Peers...), Needed: p.Needed, Why: p.Why,
		})
	}
	return list
}

func writeTraffic(out io.Writer, format outputFlag, r observe.Review, elapsed time.Duration) error {
	if format.json {
		return writeJSON(out, struct {
			Seconds   float64          `json:"seconds"`
			Rows      []portTraffic    `json:"rows"`
			Uncovered []portTraffic    `json:"uncovered"`
			Egress    []portTraffic    `json:"egress"`
			Findings  []matrix.Finding `json:"findings"`
		}{
			elapsed.Seconds(), trafficOf(r.Rows), trafficOf(r.Uncovered), trafficOf(r.Egress),
			append([]matrix.Finding{}, r.Findings...),
		})
	}

	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	section := func(title string, state observe.State, ports []observe.Port) {
		for _, p := range ports {
			if p.State != state {
				continue
			}
			cells := []string{"  " + cmp.Or(p.Flow.Group, "all"), verdict.Describe(p.Flow)}
			if len(p.Peers) > 0 {
				cells = append(cells, observe.Abridge(p.Peers))
			}
			if p.Why != "" {
				cells = append(cells, map[bool]string{true: "needed: ", false: "noise: "}[p.Needed]+p.Why)
			}
			fmt.Fprintln(columns, title+strings.Join(cells, "\t"))
			title = ""
		}
	}
	fmt.Fprintf(columns, "Observed for %s.\n", elapsed)
	section("\nRows in use, and their clients:\n", observe.Used, r.Rows)
	section("\nRows that nobody used:\n", observe.Unused, r.Rows)
	section("\nRows with no known client, where the record has a gap:\n", observe.Unknown, r.Rows)
	section("\nTraffic that no row covers:\n", observe.Used, r.Uncovered)
	section("\nWhat the nodes connected to (as observed, and not complete):\n", observe.Used, r.Egress)
	if err := columns.Flush(); err != nil {
		return err
	}
	if len(r.Findings) > 0 {
		text.WriteString("\n" + describe(verdict.Verdict{Findings: r.Findings}))
	}
	_, err := io.WriteString(out, progress.Plain(text.String()))
	return err
}
