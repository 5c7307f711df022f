package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// This file cuts JSON by hand. With json.Decoder in its place, a list of 10,000 pods takes nearly half as much CPU time
// again, all of it in the one goroutine that feeds the workers (docs/development/performance.md). Nor can that decoder
// go on after a bad item.

var errCutOff = errors.New("the file is cut off")

// json reads one JSON value. The items of a list are handed on one by one, and what is around them last.
func (s *scanner) json() error {
	doc := s.newDocument(false)
	err := s.jsonDocument(doc)
	if errors.Is(err, io.EOF) {
		err = errCutOff
	}
	if err != nil && s.remains == nil {
		s.remains = doc.rest.text
	}
	s.finish(doc, err == nil)
	return err
}

func (s *scanner) jsonDocument(doc *document) error {
	if s.whole != nil {
		var err error
		doc.rest.text, err = s.value(nil)
		return err
	}
	if s.peek()[0] == '[' {
		doc.rest.text = []byte("[]")
		return s.jsonItems(doc)
	}
	doc.rest.text = []byte("{")
	line := s.at.Line
	err := s.elements('}', func() error {
		if len(doc.rest.text) > 1 {
			doc.rest.text = append(doc.rest.text, ',')
		}
		// Line ends are kept so that the parser's errors can be placed.
		doc.rest.text = append(doc.rest.text, bytes.Repeat([]byte("\n"), min(s.at.Line-line, lookahead))...)
		defer func() { line = s.at.Line }()
		start := len(doc.rest.text)
		var err error
		if doc.rest.text, err = s.value(doc.rest.text); err != nil {
			return err
		}
		key := string(doc.rest.text[start:])
		if _, err := s.expect(":"); err != nil {
			return err
		}
		if _, err := s.skipSpace(); err != nil {
			return err
		}
		doc.rest.text = append(doc.rest.text, ':')
		if key != `"items"` || s.peek()[0] != '[' {
			doc.rest.text, err = s.value(doc.rest.text)
			return err
		}
		doc.rest.text = append(doc.rest.text, "[]"...)
		doc.begin(append(slices.Clone(doc.rest.text), '}'))
		from := s.at.Line
		err = s.jsonItems(doc)
		doc.cut(from+1, s.at.Line+1)
		return err
	})
	doc.rest.text = append(doc.rest.text, '}')
	return err
}

func (s *scanner) jsonItems(doc *document) error {
	return s.elements(']', func() (err error) {
		item := piece{Place: s.at}
		if item.text, err = s.value(nil); err == nil {
			s.item(doc, item)
		} else {
			s.remains = item.text
		}
		return err
	})
}

// elements calls each at the start of every element of the array or object that opens at the next byte.
func (s *scanner) elements(closing byte, each func() error) error {
	s.discard(s.peek()[:1])
	for {
		if _, err := s.skipSpace(); err != nil {
			return err
		}
		if next := s.peek()[:1]; next[0] == closing {
			s.discard(next)
			return nil
		}
		if err := each(); err != nil {
			return err
		}
		if found, err := s.expect("," + string(closing)); err != nil || found == closing {
			return err
		}
	}
}

func (s *scanner) expect(oneOf string) (byte, error) {
	if _, err := s.skipSpace(); err != nil {
		return 0, err
	}
	found, err := s.in.ReadByte()
	if err == nil && found != oneOf[0] && found != oneOf[len(oneOf)-1] {
		err = fmt.Errorf("invalid JSON: found %q where %q belongs", found, oneOf[0])
	}
	return found, err
}

// value appends the next value, or with an error what there is of it. It only matches brackets and quotes, and leaves
// the grammar to the parser.
func (s *scanner) value(to []byte) ([]byte, error) {
	m := matcher{limit: s.limits.depth}
	for start := len(to); ; {
		text, err := s.buffered()
		if err != nil {
			return to, err
		}
		n, done := m.match(text)
		to = append(to, text[:n]...)
		s.discard(text[:n])
		switch {
		case m.depth > m.limit:
			return to, fmt.Errorf("brackets are nested deeper than the limit of %d", m.limit)
		case len(to) > s.limits.object:
			return to, s.limits.objectTooLarge()
		case done && len(to) == start:
			return to, fmt.Errorf("invalid JSON: found %q where a value belongs", text[0])
		case done:
			return to, nil
		}
	}
}

// matcher finds the end of a value that comes in parts.
type matcher struct {
	depth, limit    int
	quoted, escaped bool
}

func (m *matcher) match(text []byte) (n int, done bool) {
	for i, c := range text {
		switch {
		case m.escaped:
			m.escaped = false
		case c == '"':
			if m.quoted = !m.quoted; !m.quoted && m.depth == 0 {
				return i + 1, true
			}
		case m.quoted:
			m.escaped = c == '\\'
		case c == '{', c == '[':
			if m.depth++; m.depth > m.limit {
				return i, true
			}
		case m.depth == 0:
			if c == ',' || c == '}' || c == ']' || isSpace(c) {
				return i, true
			}
		case c == '}', c == ']':
			if m.depth--; m.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(text), false
}
