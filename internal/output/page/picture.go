package page

import (
	"cmp"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	// panelGroups and panelPorts are what fits a printed page.
	panelGroups, panelPorts = 5, 36
	// openPanels is how many are shown before a click, so that a huge matrix neither slows the page nor buries the rest.
	openPanels = 6
)

// picture is ports against groups, cut into panels that stand side by side.
type picture struct {
	Open, Folded []panel
}

type panel struct {
	Groups []derive.Group
	Lines  []line
}

// line is one port of one owner. Cells has nil for a group without it.
type line struct {
	first *row
	Cells []*row
	// Unlisted and Failing are set if any cell's is.
	Unlisted, Failing bool
	// namesake is set if the port has another owner of the same name.
	namesake bool
}

// Port names the protocol and the ports.
func (l line) Port() string { return l.first.Port() }

// Name names the owner.
func (l line) Name() string {
	if namespace := l.first.Owner().Namespace; l.namesake && namespace != "" {
		return namespace + "/" + l.first.Name()
	}
	return l.first.Name()
}

func pictureOf(groups []derive.Group, rows []row) picture {
	byPort := make([]*row, len(rows))
	for i := range rows {
		byPort[i] = &rows[i]
	}
	slices.SortStableFunc(byPort, func(a, b *row) int { return comparePorts(a.Flow, b.Flow) })

	var panels []panel
	for first := 0; first < len(groups); first += panelGroups {
		shown := groups[first:min(first+panelGroups, len(groups))]
		lines := linesOf(byPort, first, len(shown))
		for part := range slices.Chunk(lines, panelHeight(len(lines), len(shown))) {
			panels = append(panels, panel{shown, part})
		}
	}
	open := min(len(panels), openPanels)
	return picture{panels[:open], panels[open:]}
}

func comparePorts(a, b matrix.Flow) int {
	return cmp.Or(cmp.Compare(b.Direction, a.Direction), cmp.Compare(a.Protocol, b.Protocol),
		cmp.Compare(a.Ports.Min, b.Ports.Min), cmp.Compare(a.Ports.Max, b.Ports.Max))
}

func linesOf(byPort []*row, first, columns int) []line {
	var lines []line
	start := 0 // of the lines of the present port
	for _, r := range byPort {
		if r.Column < first || r.Column >= first+columns {
			continue
		}
		if len(lines) > 0 && comparePorts(lines[start].first.Flow, r.Flow) != 0 {
			start = len(lines)
		}
		i := slices.IndexFunc(lines[start:], func(l line) bool {
			return l.first.Name() == r.Name() && l.first.Owner().Namespace == r.Owner().Namespace
		})
		if i < 0 {
			i, lines = len(lines)-start, append(lines, line{first: r, Cells: make([]*row, columns)})
			for j := start; j < start+i; j++ {
				if lines[j].first.Name() == r.Name() {
					lines[j].namesake, lines[start+i].namesake = true, true
				}
			}
		}
		l := &lines[start+i]
		l.Cells[r.Column-first], l.Unlisted, l.Failing = r, l.Unlisted || r.Unlisted, l.Failing || r.Failing
	}
	return lines
}

// panelHeight spreads the ports evenly over as many panels as fit across a screen.
func panelHeight(ports, groups int) int {
	const least = 6
	across := 3
	if groups > 2 {
		across = 2
	}
	if groups > 4 {
		across = 1
	}
	return min(max((ports+across-1)/across, least), panelPorts)
}
