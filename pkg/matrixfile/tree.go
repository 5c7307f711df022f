package matrixfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
)

// JSON and YAML are both parsed into YAML's nodes, which keep lines, doubled keys, and values as they were spelled:
// 4.20 does not become 4.2, nor a pod named "no" false.

const (
	// maxDepth is far above the four levels of a matrix.
	maxDepth = 32
	// maxMarks bounds the memory of the parsed tree, which takes some hundred bytes for each two of "1,1,1,".
	maxMarks = 2_000_000

	nullTag = "!!null"
)

var errTooDeep = fmt.Errorf("values are nested more than %d deep, the limit", maxDepth)

func checkMarks(text string) error {
	marks := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		marks += strings.Count(text, mark)
	}
	if marks > maxMarks {
		return fmt.Errorf("the file has more than %d lines, commas and brackets, the limit", maxMarks)
	}
	return nil
}

// parseJSON returns the values of a text, which has several if files were joined.
func parseJSON(text string) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	line, counted := 1, 0
	for {
		token, err := decoder.Token()
		// After an error too, the decoder stands at the token in question.
		offset := int(decoder.InputOffset())
		line += strings.Count(text[counted:offset], "\n")
		counted = offset
		switch {
		case errors.Is(err, io.EOF) && len(open) == 1:
			return open[0].Content, nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, atLine(line, errors.New("the JSON is cut off: the file ends inside a value"))
		case err != nil:
			return nil, atLine(line, fmt.Errorf("this is not valid JSON: %w", err))
		case token == json.Delim('}'), token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case len(open) > maxDepth:
			return nil, atLine(line, errTooDeep)
		}
		node, parent := &yaml.Node{Line: line}, open[len(open)-1]
		parent.Content = append(parent.Content, node)
		switch token {
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Kind, node.Tag = yaml.ScalarNode, nullTag
		default:
			node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(token)
		}
	}
}

// parseYAML returns the documents of a text, with each alias replaced by what it stands for.
func parseYAML(text string) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var documents []*yaml.Node
	room := maxFileSize
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamlSyntaxError(text, err)
		}
		if err := resolveAliases(&document, 0, &room); err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

// resolveAliases charges every use of a value to room, so that a small file cannot stand for a huge one. An alias
// of itself runs into the limit on depth.
func resolveAliases(node *yaml.Node, depth int, room *int) error {
	if depth > maxDepth {
		return atLine(node.Line, errTooDeep)
	}
	if *room -= len(node.Value) + 1; *room < 0 {
		return fmt.Errorf("line %d: with its aliases written out, the file is larger than %d MiB, the limit",
			node.Line, maxFileSize>>20)
	}
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode {
			node.Content[i] = child.Alias
		}
		if err := resolveAliases(node.Content[i], depth+1, room); err != nil {
			return err
		}
	}
	return nil
}

var (
	yamlError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)'`)
)

// yamlSyntaxError adds the line where the library gives none: for an alias, a control character, and line 1.
func yamlSyntaxError(text string, err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, cause := parts[1], parts[2]
	if line == "" {
		offset := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
		if anchor := unknownAnchor.FindStringSubmatch(cause); anchor != nil {
			offset = strings.Index(text, "*"+anchor[1])
		}
		line = fmt.Sprint(1 + strings.Count(text[:max(offset, 0)], "\n"))
	}
	return fmt.Errorf("line %s: this is not valid YAML: %s%s", line, cause, plaintext.YAMLHint(text))
}

// member is one key of a mapping with its value.
type member struct {
	key, value *yaml.Node
}

// members returns a mapping's own keys, doubled or not, and then those that YAML's "<<" brings and it lacks.
func members(mapping *yaml.Node) ([]member, error) {
	var all []member
	var bases []*yaml.Node
	taken := map[string]bool{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		switch key, value := mapping.Content[i], mapping.Content[i+1]; {
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: a key must be a word, not a list or a template", key.Line)
		case key.Tag != "!!merge":
			all = append(all, member{key, value})
			taken[normalKey(key.Value)] = true
		case value.Kind == yaml.SequenceNode:
			bases = append(bases, value.Content...)
		default:
			bases = append(bases, value)
		}
	}
	for _, base := range bases {
		if base.Kind != yaml.MappingNode {
			return nil, fmt.Errorf(`line %d: "<<" takes only keys with their values`, base.Line)
		}
		inherited, err := members(base)
		if err != nil {
			return nil, err
		}
		inherited = slices.DeleteFunc(inherited, func(m member) bool { return taken[normalKey(m.key.Value)] })
		for _, m := range inherited {
			taken[normalKey(m.key.Value)] = true
		}
		all = append(all, inherited...)
	}
	return all, nil
}
