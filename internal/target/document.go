package target

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"
)

// Document is a value in a JSON or YAML file, which knows its place for the sake of errors.
type Document struct {
	// origin is the file and, if that has several documents, the line; path leads from there to the value.
	origin, path string
	raw          json.RawMessage
}

// Documents returns the values of files in JSON or YAML, of which each may have several. It refuses a file that is cut
// off, and a page of results that says that there are more.
func Documents(inputs ...Input) ([]Document, error) {
	var all []Document
	for _, input := range inputs {
		split := splitYAML
		if text := strings.TrimSpace(input.Text); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
			split = splitJSON
		}
		documents, err := split(input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", input.Name, err)
		}
		if len(documents) == 0 {
			return nil, fmt.Errorf("%s holds neither JSON nor YAML", input.Name)
		}
		if len(documents) == 1 {
			documents[0].origin = input.Name
		}
		for _, d := range documents {
			if err := d.refusePage(); err != nil {
				return nil, err
			}
		}
		all = append(all, documents...)
	}
	return all, nil
}

func (in Input) documentAt(line int, raw []byte) Document {
	return Document{origin: fmt.Sprintf("%s, from line %d", in.Name, line), raw: raw}
}

func splitJSON(input Input) (documents []Document, err error) {
	lineAt := func(offset int64) int { return 1 + strings.Count(input.Text[:offset], "\n") }
	for decoder := json.NewDecoder(strings.NewReader(input.Text)); ; {
		var raw json.RawMessage
		var syntax *json.SyntaxError
		start := decoder.InputOffset()
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case errors.As(err, &syntax):
			// A decoder's offsets are not the file's once it has read a value.
			_ = errors.As(json.Unmarshal([]byte(input.Text[start:]), &raw), &syntax)
			return nil, fmt.Errorf("line %d: %w", lineAt(start+max(syntax.Offset-1, 0)), syntax)
		case err != nil:
			return nil, errors.New("the JSON is cut off before its end")
		}
		documents = append(documents, input.documentAt(lineAt(decoder.InputOffset()-int64(len(raw))), raw))
	}
}

func splitYAML(input Input) (documents []Document, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(input.Text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		text, err := yaml.Marshal(&node)
		if err == nil {
			text, err = sigsyaml.YAMLToJSONStrict(text)
		}
		if err != nil {
			return nil, fmt.Errorf("the document from line %d: %w", node.Line, err)
		}
		if string(text) != "null" {
			documents = append(documents, input.documentAt(node.Line, text))
		}
	}
}

// refusePage knows how AWS, Google, IBM and Kubernetes say that a list goes on.
func (d Document) refusePage() error {
	for _, token := range []Document{
		d.Field("NextToken"), d.Field("nextPageToken"), d.Field("next"), d.Field("metadata").Field("continue"),
	} {
		if token.Exists() && string(token.raw) != `""` && string(token.raw) != "{}" {
			return token.Errorf("this is one page of a longer list: fetch all of it into one file")
		}
	}
	return nil
}

// Exists reports whether the value is there, and is not null.
func (d Document) Exists() bool { return len(d.raw) > 0 && string(d.raw) != "null" }

// IsList reports whether the value is a list.
func (d Document) IsList() bool { return bytes.HasPrefix(d.raw, []byte("[")) }

// Field returns the value under a key. It does not exist if d is not an object with that key.
func (d Document) Field(key string) Document {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(d.raw, &fields) // anything but an object has no fields
	return Document{d.origin, strings.TrimPrefix(d.path+"."+key, "."), fields[key]}
}

// Items returns the items of a list. What does not exist has none, and any other value is its own only item.
func (d Document) Items() []Document {
	var list []json.RawMessage
	if !d.Exists() {
		return nil
	} else if json.Unmarshal(d.raw, &list) != nil {
		return []Document{d}
	}
	items := make([]Document, len(list))
	for i, raw := range list {
		items[i] = Document{d.origin, fmt.Sprintf("%s[%d]", d.path, i), raw}
	}
	return items
}

// Decode is json.Unmarshal, with errors that name the place. Unknown keys are ignored, since vendors add them.
func (d Document) Decode(into any) error {
	if !d.Exists() {
		return nil
	}
	var mismatch *json.UnmarshalTypeError
	switch err := json.Unmarshal(d.raw, into); {
	case errors.As(err, &mismatch):
		wanted := cmp.Or(map[reflect.Kind]string{
			reflect.Struct: "an object", reflect.Map: "an object", reflect.Slice: "a list", reflect.String: "text",
			reflect.Bool: "true or false",
		}[mismatch.Type.Kind()], "a whole number in its range")
		return d.Errorf("%s should be %s, and is a JSON %s", cmp.Or(mismatch.Field, "it"), wanted, mismatch.Value)
	case err != nil:
		return d.Errorf("%w", err)
	}
	return nil
}

// Errorf returns an error that starts with the value's file and place.
func (d Document) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", strings.TrimSuffix(d.origin+": "+d.path, ": "), fmt.Errorf(format, args...))
}

// Scalar is a string that may also be written as a number, as protocols and ports are.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(raw []byte) error {
	if raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9' {
		*s = Scalar(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(s))
}
