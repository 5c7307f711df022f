package matrixfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	rangesKey = "dynamicranges"
	deniedKey = "denied"
	gapsKey   = "gaps"
)

var (
	// listKeys hold entries. "matrix" is the older name of "ports".
	listKeys = []string{"ports", "matrix", rangesKey, deniedKey}

	errNoMatrix = errors.New("this is not a matrix, which is a list of entries with protocol and port, or has such " +
		"lists under Ports and DynamicRanges")
)

// readEntries reads JSON or YAML. Several documents in one file add up.
func readEntries(text string, parse func(string) ([]*yaml.Node, error), into *content) error {
	if err := checkMarks(text); err != nil {
		return err
	}
	documents, err := parse(text)
	if err != nil {
		return err
	}
	if documents = slices.DeleteFunc(documents, isNull); len(documents) == 0 {
		return errNoMatrix
	}
	for _, document := range documents {
		if err := readDocument(document, into); err != nil {
			return err
		}
	}
	return nil
}

func readDocument(document *yaml.Node, into *content) error {
	switch document.Kind {
	case yaml.SequenceNode:
		return readList(document, false, into.add)
	case yaml.ScalarNode:
		return atLine(document.Line, errNoMatrix)
	}
	all, err := members(document)
	if err != nil {
		return err
	}
	has := func(keys ...string) bool {
		return slices.ContainsFunc(all, func(m member) bool { return slices.Contains(keys, normalKey(m.key.Value)) })
	}
	switch {
	case has("apiversion") && has("kind"): // an EndpointSlice even has "ports"
		return fmt.Errorf("line %d: this is a Kubernetes object, not a matrix", document.Line)
	case has(listKeys...):
		return readLists(all, into)
	case has("protocol"):
		return readEntry(document, false, into.add)
	}
	return atLine(document.Line, errNoMatrix)
}

func readLists(all []member, into *content) error {
	seen := map[string]int{}
	for _, m := range all {
		key := normalKey(m.key.Value)
		switch {
		case seen[key] != 0:
			return fmt.Errorf("line %d: the key %q is on line %d too: join the two", m.key.Line, m.key.Value, seen[key])
		case slices.Contains(listKeys, key):
			seen[key] = m.key.Line
			add := into.add
			if key == deniedKey {
				add = into.addDenied
			}
			if err := readList(m.value, key == rangesKey, add); err != nil {
				return err
			}
		case key == gapsKey:
			var gaps matrix.Gaps
			if err := m.value.Decode(&gaps); err != nil {
				return fmt.Errorf("line %d: expected a list of gaps, each with kind and message", m.key.Line)
			}
			into.gaps = append(into.gaps, gaps...)
		case isWeighty(key):
			return fmt.Errorf("line %d: the key %q stands outside any entry", m.key.Line, m.key.Value)
		case holdsPorts(m.value):
			return fmt.Errorf("line %d: the key %q is neither Ports nor DynamicRanges, so its ports would be lost",
				m.key.Line, m.key.Value)
		}
	}
	return nil
}

func readList(list *yaml.Node, ofRanges bool, add func(record) error) error {
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		return fmt.Errorf("line %d: expected a list of entries, each with protocol and port", list.Line)
	}
	for _, entry := range list.Content {
		if isNull(entry) {
			continue
		}
		if err := readEntry(entry, ofRanges, add); err != nil {
			return err
		}
	}
	return nil
}

// readEntry passes over unknown keys, as other versions may add some, but only where that cannot change what is open.
func readEntry(entry *yaml.Node, inRanges bool, add func(record) error) error {
	if entry.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected an entry with the keys protocol and port", entry.Line)
	}
	all, err := members(entry)
	if err != nil {
		return err
	}
	r := record{entry.Line, map[column]field{}}
	var unknown []member
	for _, m := range all {
		c, known := columnOfKey(m.key.Value)
		switch {
		case !known && entry.Style == yaml.FlowStyle && isNull(m.value) && m.value.Value == "": // as in {port: 80,443}
			return fmt.Errorf("line %d: %q has no key: a comma ends a value, so write an entry for each port",
				m.key.Line, m.key.Value)
		case !known:
			unknown = append(unknown, m)
			continue
		case r.has(c):
			return fmt.Errorf("line %d: the key %q gives the %s again, after line %d: remove one, or start a new entry",
				m.key.Line, m.key.Value, c, r.fields[c].line)
		}
		text, ok := textOf(m.value, c)
		if !ok {
			return fmt.Errorf("line %d: %q takes one value: write an entry for each", m.key.Line, m.key.Value)
		}
		r.fields[c] = field{text, m.key.Line}
	}
	for _, m := range all {
		if err := checkEnd(m.key.Value); err != nil && !r.has(colMinPort) {
			return atLine(m.key.Line, err)
		}
	}
	for _, m := range unknown {
		if err := checkUnknown(m, r, inRanges); err != nil {
			return atLine(m.key.Line, err)
		}
	}
	if !r.has(colProtocol) {
		return fmt.Errorf("line %d: the entry has no protocol", entry.Line)
	}
	return add(r)
}

func checkUnknown(m member, r record, inRanges bool) error {
	key := m.key.Value
	if meant, found := meantKey(key); found {
		return fmt.Errorf("the key %q is not known, and looks like %q: correct or remove it", key, meant)
	}
	if holdsPorts(m.value) {
		return fmt.Errorf("the key %q is not known, so the ports under it would be lost", key)
	}
	value, single := textOf(m.value, colSources)
	if !single {
		value = "a list or a mapping"
	}
	if err := checkHarmless("key", key, value); err != nil && (r.has(colGroup) || !namesNodes(key)) {
		return err
	}
	// An entry without a group opens its port on all nodes. That is the rule for DynamicRanges, and elsewhere may be
	// the work of this key.
	if !r.has(colGroup) && (!inRanges || namesNodes(key)) {
		return fmt.Errorf(`the entry has no nodeGroup, and the key %q is not known: rename it, or add a nodeGroup `+
			`("" is every group)`, key)
	}
	return nil
}

// textOf returns a single value. Sources and interfaces may also be a list of them.
func textOf(value *yaml.Node, c column) (string, bool) {
	if isNull(value) {
		return "", true
	}
	if value.Kind != yaml.SequenceNode || c != colSources && c != colInterfaces {
		return strings.TrimSpace(value.Value), value.Kind == yaml.ScalarNode
	}
	var items []string
	for _, item := range value.Content {
		text, ok := textOf(item, c)
		if !ok {
			return "", false
		}
		items = append(items, text)
	}
	return strings.Join(items, ","), true
}

// holdsPorts finds entries at any depth. One with an anchor is a pattern for others, and is read where it is used.
func holdsPorts(node *yaml.Node) bool {
	if node.Kind == yaml.MappingNode && node.Anchor != "" {
		return false
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if c, _ := columnOfKey(child.Value); c == colProtocol || c == colPort || c == colMinPort {
				return true
			}
		} else if holdsPorts(child) {
			return true
		}
	}
	return false
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == nullTag }
