package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// header is what it takes to tell whether an object is worth parsing.
type header struct {
	typeMeta
	Items    present
	Metadata struct{ Name, Namespace, Continue string }
	Spec     struct{ Containers present }
	// These tell what a support bundle saves without a kind: an Event, a wrapped object, and a report on a ConfigMap.
	InvolvedObject, Object, ConfigMapExists present
}

type typeMeta struct{ APIVersion, Kind string }

func (t typeMeta) ofItems() typeMeta {
	if kind, isList := strings.CutSuffix(t.Kind, "List"); isList {
		return typeMeta{t.APIVersion, kind}
	}
	return typeMeta{}
}

// namesList tells a list from an object whose own kind ends in List, such as an AccessList.
func (h header) namesList() bool {
	return strings.HasSuffix(h.Kind, "List") && (h.Metadata.Name == "" || bool(h.Items))
}

// present notes that a key is there.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// header turns a piece of YAML into JSON, unless it is laid out so plainly that its lines tell enough.
func (p *piece) header(l limits) (header, error) {
	if p.yaml {
		if h, plain := p.skim(); plain {
			return h, nil
		}
	}
	text, err := p.json(l)
	if err != nil {
		return header{}, err
	}
	var h header
	err = json.Unmarshal(text, &h)
	if _, otherShape := errors.AsType[*json.UnmarshalTypeError](err); otherShape {
		h.Items, err = h.Items || text[0] == '[', nil
	}
	p.text, p.yaml = text, false
	return h, err
}

var plainScalar = regexp.MustCompile(`^[A-Za-z0-9][\w./=+-]*$`)

// skim reads the header of an object in block style, and blanks its managedFields, which are often half of it.
// It is written by hand because the YAML parser is slow: parsing every object takes three times the CPU time for a
// must-gather, and fifteen times for a list of 10,000 pods (docs/development/performance.md).
func (p *piece) skim() (h header, plain bool) {
	var (
		root, child = -1, -1
		section     string
		blanking    bool
		kept        = make([]byte, 0, len(p.text))
	)
	for line := range bytes.Lines(p.text) {
		indent, content := splitIndent(line)
		var into *string
		switch {
		case len(content) == 0 || content[0] == '#':
		case root < 0 || indent == root:
			key, value := splitKey(content)
			root, child, section, blanking = indent, -1, string(key), false
			switch {
			case section == "apiVersion":
				into = &h.APIVersion
			case section == "kind":
				into = &h.Kind
			case content[0] == '-': // an element of the last key's sequence
			case !plainScalar.Match(key), section == "items", len(value) > 0 && (section == "metadata" || section == "spec"):
				return header{}, false
			}
		case indent < root:
			return header{}, false
		case (child < 0 || indent == child) && content[0] != '-':
			key, _ := splitKey(content)
			child, blanking = indent, section == "metadata" && string(key) == "managedFields"
			into = h.field(section, key)
		}
		if into != nil {
			_, value := splitKey(content)
			if !plainScalar.Match(value) {
				return header{}, false
			}
			*into = string(value)
		}
		if blanking {
			line = []byte("\n")
		}
		kept = append(kept, line...)
	}
	if h.Metadata.Name == "" || strings.HasSuffix(h.Kind, "List") || mayHaveAnchor(p.text) {
		return header{}, false
	}
	p.text = kept
	return h, true
}

func (h *header) field(section string, key []byte) *string {
	switch {
	case section == "spec" && string(key) == "containers":
		h.Spec.Containers = true
	case section == "metadata" && string(key) == "name":
		return &h.Metadata.Name
	case section == "metadata" && string(key) == "namespace":
		return &h.Metadata.Namespace
	}
	return nil
}
