package matrixfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// list is one of the lists that JSON and YAML files hold. Scripts for openshift-kni/commatrix read them, so lists and
// fields may only be added.
type list struct {
	key     string
	entries iter.Seq[entry]
}

// entry is a portEntry, a rangeEntry or a gapEntry.
type entry interface{ isEntry() }

func (portEntry) isEntry()  {}
func (rangeEntry) isEntry() {}
func (gapEntry) isEntry()   {}

type gapEntry struct {
	Kind    scalar `json:"kind" yaml:"kind"`
	Message scalar `json:"message" yaml:"message"`
}

type portEntry struct {
	Direction  scalar `json:"direction" yaml:"direction"`
	Protocol   scalar `json:"protocol" yaml:"protocol"`
	Port       uint16 `json:"port" yaml:"port"`
	Namespace  scalar `json:"namespace" yaml:"namespace"`
	Service    scalar `json:"service" yaml:"service"`
	Pod        scalar `json:"pod" yaml:"pod"`
	Container  scalar `json:"container" yaml:"container"`
	NodeGroup  scalar `json:"nodeGroup" yaml:"nodeGroup"`
	Optional   bool   `json:"optional" yaml:"optional"`
	wideFields `yaml:",inline"`
}

type rangeEntry struct {
	Direction   scalar `json:"direction" yaml:"direction"`
	Protocol    scalar `json:"protocol" yaml:"protocol"`
	MinPort     uint16 `json:"minPort" yaml:"minPort"`
	MaxPort     uint16 `json:"maxPort" yaml:"maxPort"`
	Description scalar `json:"description" yaml:"description"`
	Optional    bool   `json:"optional" yaml:"optional"`
	Namespace   scalar `json:"namespace" yaml:"namespace"`
	Pod         scalar `json:"pod" yaml:"pod"`
	Container   scalar `json:"container" yaml:"container"`
	NodeGroup   scalar `json:"nodeGroup" yaml:"nodeGroup"`
	wideFields  `yaml:",inline"`
}

type wideFields struct {
	Sources    []scalar `json:"sources" yaml:"sources,flow"`
	Path       scalar   `json:"path" yaml:"path"`
	Evidence   scalar   `json:"evidence" yaml:"evidence"`
	Operator   scalar   `json:"operator" yaml:"operator"`
	Action     scalar   `json:"action" yaml:"action"`
	Interfaces []scalar `json:"interfaces,omitempty" yaml:"interfaces,flow,omitempty"`
}

// listsOf makes each entry as it is written, so that a large matrix is not held twice more.
func listsOf(m matrix.Matrix) []list {
	flows := m.Flows()
	isPort := func(f matrix.Flow) bool { return f.Ports.Min == f.Ports.Max }
	return []list{
		{"Ports", entriesOf(flows, func(f matrix.Flow) (entry, bool) { return portEntryOf(f), isPort(f) })},
		{"DynamicRanges", entriesOf(flows, func(f matrix.Flow) (entry, bool) { return rangeEntryOf(f), !isPort(f) })},
		// Denied has a list of its own, since those scripts open whatever the other two hold.
		{"Denied", entriesOf(m.Denied(), func(f matrix.Flow) (entry, bool) { return rangeEntryOf(f), true })},
		{"Gaps", entriesOf(m.Gaps(), func(gap matrix.Gap) (entry, bool) {
			return gapEntry{scalar(gap.Kind), scalar(gap.Message)}, true
		})},
	}
}

func entriesOf[T matrix.Flow | matrix.Gap](items []T, convert func(T) (_ entry, belongs bool)) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, item := range items {
			if e, belongs := convert(item); belongs && !yield(e) {
				return
			}
		}
	}
}

func portEntryOf(f matrix.Flow) portEntry {
	owner := f.Owner()
	wide := wideFields{
		Sources: []scalar{}, Path: scalar(pathOf(f)), Evidence: scalar(evidenceOf(f)),
		Operator: scalar(owner.Operator), Action: scalar(f.Action()),
	}
	for _, source := range f.Sources().List() {
		wide.Sources = append(wide.Sources, scalar(source))
	}
	for _, name := range f.Interfaces.List() {
		wide.Interfaces = append(wide.Interfaces, scalar(name))
	}
	return portEntry{
		Direction: scalar(f.Direction), Protocol: scalar(f.Protocol), Port: f.Ports.Min,
		Namespace: scalar(owner.Namespace), Service: scalar(owner.Service), Pod: scalar(owner.Pod),
		Container: scalar(owner.Container), NodeGroup: scalar(f.Group), Optional: f.Optional(), wideFields: wide,
	}
}

func rangeEntryOf(f matrix.Flow) rangeEntry {
	p := portEntryOf(f)
	return rangeEntry{
		Direction: p.Direction, Protocol: p.Protocol, MinPort: f.Ports.Min, MaxPort: f.Ports.Max,
		Description: p.Service, Optional: p.Optional, Namespace: p.Namespace, Pod: p.Pod, Container: p.Container,
		NodeGroup: p.NodeGroup, wideFields: p.wideFields,
	}
}

func writeJSON(w io.Writer, m matrix.Matrix) error {
	const indent = "    "
	out, before := bufio.NewWriter(w), "{"
	for _, l := range listsOf(m) {
		fmt.Fprintf(out, "%s\n%s%q: [", before, indent, l.key)
		comma, end := "", "]"
		for e := range l.entries {
			text, err := json.MarshalIndent(e, indent+indent, indent)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "%s\n%s%s", comma, indent+indent, text)
			comma, end = ",", "\n"+indent+"]"
		}
		before = end + ","
	}
	fmt.Fprintf(out, "%s\n}\n", strings.TrimSuffix(before, ","))
	return out.Flush()
}

// writeYAML gives each entry an encoder of its own, which keeps some kilobytes for it until its document ends.
func writeYAML(w io.Writer, m matrix.Matrix) error {
	out := bufio.NewWriter(w)
	var text bytes.Buffer
	for _, l := range listsOf(m) {
		empty := true
		for e := range l.entries {
			encoder := yaml.NewEncoder(&text)
			encoder.SetIndent(2)
			if err := cmp.Or(encoder.Encode(map[string][]entry{l.key: {e}}), encoder.Close()); err != nil {
				return err
			}
			if !empty {
				text.Next(len(l.key + ":\n"))
			}
			_, _ = text.WriteTo(out) // Flush tells of any error
			empty = false
		}
		if empty {
			fmt.Fprintf(out, "%s: []\n", l.key)
		}
	}
	return out.Flush()
}

// scalar is a string that every version of YAML reads as that string.
type scalar string

var startsAsWord = regexp.MustCompile(`^[A-Za-z][ -~]*$`)

// MarshalYAML leaves words to the library, which quotes "no" and "a: b". It does not know all that YAML 1.1 takes
// for a number, a date or a marker, so the rest is always quoted.
func (s scalar) MarshalYAML() (any, error) {
	if startsAsWord.MatchString(string(s)) {
		return string(s), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: progress.Plain(string(s))}, nil
}

// MarshalText is for JSON, whose readers would give a control character back as it was.
func (s scalar) MarshalText() ([]byte, error) { return []byte(progress.Plain(string(s))), nil }
