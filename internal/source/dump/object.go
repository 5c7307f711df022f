package dump

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
)

// Object is an object that has not been parsed yet.
type Object struct {
	Place
	APIVersion, Kind, Namespace, Name string

	piece  piece
	limits limits
}

func (o Object) of(t typeMeta) Object {
	o.APIVersion, o.Kind = t.APIVersion, t.Kind
	return o
}

// Mentions reports whether any of the words is in the object's text. It is far cheaper than Decode.
func (o Object) Mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(o.piece.text, []byte(word)) })
}

// Decode fills a struct with JSON tags. Its error is a Problem, which is Broken if the text could not be parsed at
// all. After any other, the struct holds what could be read.
func (o Object) Decode(into any) error {
	text, err := o.piece.json(o.limits)
	if err != nil {
		return o.piece.problem(err)
	}
	if err := Unmarshal(text, into); err != nil {
		return Problem{Place: o.Place, Err: err}
	}
	return nil
}

// Unmarshal decodes the JSON of an object, or of a part of one.
func Unmarshal(text []byte, into any) error {
	// The second decoder is slower, and takes a number or a boolean for a string, as in a label without its quotes.
	err := UnmarshalExact(text, into)
	if err != nil && yaml.Unmarshal(text, into) == nil {
		return nil
	}
	return err
}

// UnmarshalExact is json.Unmarshal, with errors in a user's words.
func UnmarshalExact(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	wrong, is := errors.AsType[*json.UnmarshalTypeError](err)
	if !is {
		return err
	}
	wanted := cmp.Or(map[reflect.Kind]string{
		reflect.Struct: "an object", reflect.Map: "an object", reflect.Slice: "a list", reflect.String: "text",
		reflect.Bool: "true or false",
	}[wrong.Type.Kind()], "a whole number in its range")
	return fmt.Errorf("%s should be %s, and is a JSON %s", cmp.Or(wrong.Field, "it"), wanted, wrong.Value)
}

// CompareVersions orders two copies of an object by their resource versions, as the numbers that those are. The newer
// is the greater, and a copy that has none is the least.
func CompareVersions(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// piece is a part of a file that can be parsed by itself.
type piece struct {
	Place
	text []byte
	yaml bool
	// gap lines of the file, from gapAt on, were cut out.
	gapAt, gap int
}

func (p piece) json(l limits) ([]byte, error) {
	if !p.yaml {
		return p.text, nil
	}
	if !utf8.Valid(p.text) { // the JSON decoder does the same
		p.text = bytes.ToValidUTF8(p.text, []byte(string(utf8.RuneError)))
	}
	if err := l.checkLines(p.text); err != nil {
		return nil, err
	}
	if err := checkAliases(p.text, l); err != nil {
		return nil, err
	}
	// A key that is given twice loses a value, but the strict parser says the same of one that overrides a merged key.
	if bytes.Contains(p.text, []byte("<<:")) {
		return yaml.YAMLToJSON(p.text)
	}
	return yaml.YAMLToJSONStrict(p.text)
}

var yamlLine = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?`)

// problem moves a parser's error from the piece's lines to the file's.
func (p piece) problem(err error) Problem {
	place := p.Place
	if bytes.IndexByte(p.text, 0) >= 0 {
		err = plaintext.ErrNotText
	} else if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		place.Line += bytes.Count(p.text[:min(max(int(syntax.Offset)-1, 0), len(p.text))], []byte("\n"))
		err = fmt.Errorf("invalid JSON: %w", err)
	} else if match := yamlLine.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // the parser names no line for the first
		place.Line += max(line-1, 0)
		cause, _, _ := strings.Cut(err.Error()[len(match[0]):], "\n")
		err = errors.New("invalid YAML: " + cause)
	}
	if place.Line >= p.gapAt {
		place.Line += p.gap
	}
	return Problem{Place: place, Err: err, Broken: true}.about(p.text)
}
