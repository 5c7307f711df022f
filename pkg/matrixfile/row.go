package matrixfile

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// row is one record of a CSV file.
type row struct {
	layout layout
	cells  []string
}

func (r row) get(c column) string {
	i, found := r.layout.index[c]
	if !found || i >= len(r.cells) {
		return ""
	}
	return fromText(strings.TrimSpace(r.cells[i]))
}

func (r row) isEmpty() bool { return blank(r.cells) }

// isHeader finds the header of a second file that was appended to the first.
func (r row) isHeader() bool {
	for c := range r.layout.index {
		if columnByTitle[letters(r.get(c))] != c {
			return false
		}
	}
	return true
}

func (r row) isData() bool {
	_, err := matrix.ParseProtocol(r.get(colProtocol))
	return err == nil
}

func (r row) flow(place string) (matrix.Flow, error) {
	if len(r.cells) > r.layout.width && !blank(r.cells[r.layout.width:]) {
		return matrix.Flow{}, fmt.Errorf("the row has %d cells and the header %d: quote any cell that holds a %q",
			len(r.cells), r.layout.width, r.layout.separator)
	}
	protocol, err := matrix.ParseProtocol(r.get(colProtocol))
	if err != nil {
		return matrix.Flow{}, err
	}
	// A cut-off row would otherwise lose its group, and with that hold on all nodes.
	if i, found := r.layout.index[colGroup]; found && i >= len(r.cells) {
		return matrix.Flow{}, fmt.Errorf("the row ends after %d cells, before its NodeGroup", len(r.cells))
	}
	ports, err := parsePorts(protocol, r.get(colPort))
	if err != nil {
		return matrix.Flow{}, err
	}
	direction, err := parseDirection(r.get(colDirection))
	if err != nil {
		return matrix.Flow{}, err
	}
	optional, err := parseOptional(r.get(colOptional))
	if err != nil {
		return matrix.Flow{}, err
	}
	owner := matrix.Owner{
		Namespace: r.get(colNamespace), Service: r.get(colService), Pod: r.get(colPod), Container: r.get(colContainer),
	}
	evidence := matrix.FromFile
	switch basis := matrix.Evidence(strings.ToLower(r.get(colBasis))); basis {
	case matrix.Published, matrix.Derived, matrix.Inferred:
		evidence = basis
	}
	return matrix.Flow{
		Direction: direction, Group: strings.ToLower(r.get(colGroup)), Protocol: protocol, Ports: ports,
		Reasons: []matrix.Reason{{Owner: owner, Evidence: evidence, Optional: optional, Detail: place}},
	}, nil
}

// holdsIn reports whether a release lies from Since to Until, both included, by major and minor number. Every
// row holds in a nil release.
func (r row) holdsIn(wanted *version.Version) (bool, error) {
	since, err := parseRelease(colSince, r.get(colSince))
	if err != nil {
		return false, err
	}
	until, err := parseRelease(colUntil, r.get(colUntil))
	if err != nil {
		return false, err
	}
	if wanted == nil {
		return true, nil
	}
	return (since == nil || wanted.AtLeast(since)) && (until == nil || until.AtLeast(wanted)), nil
}

func parseRelease(what column, text string) (*version.Version, error) {
	if text == "" {
		return nil, nil
	}
	v, err := version.ParseGeneric(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a release such as 4.20", what, text)
	}
	return version.MajorMinor(v.Major(), v.Minor()), nil
}

var (
	// wholeNumber is how data frames and number formats write a port: 22.0 or 22.00. Three zeros could be thousands.
	wholeNumber = regexp.MustCompile(`^(\d+)[.,]00?$`)
	dashes      = strings.NewReplacer("\u2013", "-", "\u2014", "-", "\u2212", "-")
)

func parsePorts(protocol matrix.Protocol, text string) (matrix.PortRange, error) {
	text = wholeNumber.ReplaceAllString(dashes.Replace(strings.TrimPrefix(text, "'")), "$1")
	if protocol.HasPorts() {
		return matrix.ParsePortRange(text)
	}
	if text != "" && text != "0" {
		return matrix.PortRange{}, fmt.Errorf("%s has no ports: leave the port empty or 0, not %q", protocol, text)
	}
	return matrix.PortRange{}, nil
}

func parseDirection(text string) (matrix.Direction, error) {
	switch strings.ToLower(text) {
	case "", "ingress":
		return matrix.Ingress, nil
	case "egress":
		return matrix.Egress, nil
	}
	return "", fmt.Errorf("direction %q is neither Ingress nor Egress", text)
}

func parseOptional(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "1":
		return true, nil
	case "", "false", "no", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("optional %q is neither true nor false", text)
}

func blank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }
