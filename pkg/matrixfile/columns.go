package matrixfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// column is what a column of a table, or a key of an entry, means.
type column string

const (
	colDirection  column = "Direction"
	colProtocol   column = "Protocol"
	colPort       column = "Port"
	colNamespace  column = "Namespace"
	colService    column = "Service"
	colPod        column = "Pod"
	colContainer  column = "Container"
	colGroup      column = "NodeGroup"
	colOptional   column = "Optional"
	colSince      column = "Since"
	colUntil      column = "Until"
	colBasis      column = "Basis"
	colSources    column = "Sources"
	colPath       column = "Path"
	colEvidence   column = "Evidence"
	colOperator   column = "Operator"
	colAction     column = "Action"
	colInterfaces column = "Interfaces"

	colMinPort column = "minPort"
	colMaxPort column = "maxPort"

	// Only JSON and YAML have these.
	colDescription column = "description"
	colRequired    column = "required"
)

var (
	narrowColumns = []column{
		colDirection, colProtocol, colPort, colNamespace, colService, colPod, colContainer, colGroup, colOptional,
	}
	wideColumns = slices.Concat(narrowColumns, []column{colSources, colPath, colEvidence, colOperator, colAction})

	errNoHeader = errors.New("no line names the columns Protocol and Port: a matrix is JSON, YAML, or a table with " +
		"the header " + strings.Join(titles(narrowColumns), ","))
	errAboveHeader = errors.New("this row stands above the header: move the header to the top")
)

func titles(columns []column) []string {
	var names []string
	for _, c := range columns {
		names = append(names, string(c))
	}
	return names
}

// columnByTitle is keyed by a title's letters alone, in lower case.
var columnByTitle = map[string]column{
	"direction": colDirection, "protocol": colProtocol, "proto": colProtocol, "port": colPort, "ports": colPort,
	"namespace": colNamespace, "service": colService, "pod": colPod, "container": colContainer,
	"nodegroup": colGroup, "noderole": colGroup, "nodepool": colGroup, "group": colGroup, "role": colGroup,
	"pool": colGroup, "optional": colOptional, "since": colSince, "until": colUntil, "basis": colBasis,
	"sources": colSources, "path": colPath, "evidence": colEvidence, "operator": colOperator, "action": colAction,
	"interfaces": colInterfaces, "interface": colInterfaces,

	// The words of the clouds' and firewalls' own tables.
	"portrange": colPort, "portnumber": colPort, "destinationport": colPort, "destport": colPort, "dport": colPort,
	"minport": colMinPort, "startport": colMinPort, "fromport": colMinPort, "firstport": colMinPort,
	"maxport": colMaxPort, "endport": colMaxPort, "toport": colMaxPort, "lastport": colMaxPort,
	"source": colSources, "cidr": colSources, "cidrs": colSources, "sourcecidr": colSources, "sourcecidrs": colSources,
	"sourceip": colSources, "sourceips": colSources, "sourceaddress": colSources, "sourceaddresses": colSources,
	"sourcerange": colSources, "sourceranges": colSources, "allowedsources": colSources, "verdict": colAction,
}

// layout is how a file's rows are to be read.
type layout struct {
	separator rune
	index     map[column]int
	titles    []string
	// unknown holds the places of the titles that mean nothing to this reader.
	unknown []int
	// headerLine counts from 1.
	headerLine int
}

func layoutOf(titles []string) (layout, error) {
	l := layout{index: map[column]int{}, titles: titles}
	var err error
	for i, title := range titles {
		c, known := columnByTitle[letters(title)]
		switch {
		case known && l.has(c):
			err = fmt.Errorf("columns %q and %q both give the %s: remove one", titles[l.index[c]], title, c)
		case known:
			l.index[c] = i
		case strings.TrimSpace(title) != "":
			l.unknown = append(l.unknown, i)
		}
	}
	if i, ends := l.index[colMaxPort]; ends && !l.has(colMinPort) {
		err = cmp.Or(err, checkEnd(titles[i]))
	}
	// A row without a group opens its port on all nodes, which a mistyped title must not bring about.
	if err == nil && !l.has(colGroup) && len(l.unknown) > 0 {
		err = fmt.Errorf("no column is NodeGroup, and %q is not a known one: rename it, or add a NodeGroup column",
			titles[l.unknown[0]])
	}
	return l, err
}

// checkEnd is for the title of a range's end that stands beside Port.
func checkEnd(title string) error {
	if letters(title) == "toport" {
		return fmt.Errorf("%q may end a range or be where the port is sent: rename it to End Port, or to Notes", title)
	}
	return nil
}

func (l layout) has(c column) bool {
	_, found := l.index[c]
	return found
}

func (l layout) isMatrix() bool { return l.has(colProtocol) && (l.has(colPort) || l.has(colMinPort)) }

func letters(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}
