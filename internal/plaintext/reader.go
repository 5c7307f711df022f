package plaintext

import (
	"bytes"
	"cmp"
	"io"

	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

// NewReader returns r as UTF-8 with LF line ends and no leading byte order mark. r is UTF-8 or UTF-16, with LF, CRLF
// or CR; UTF-16 without a mark must start with a Latin character. Clean UTF-8 is scanned once and not copied, and
// bytes that are not UTF-8 pass unchanged.
func NewReader(r io.Reader) io.Reader { return &reader{raw: r} }

type reader struct {
	raw io.Reader
	// decoded is nil until the first Read, so that making a reader cannot block.
	decoded io.Reader
	// afterCR is set when the last byte was a CR, whose LF may come with the next Read.
	afterCR bool
}

func (r *reader) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if r.decoded == nil {
		r.decoded = decode(r.raw)
	}
	for {
		n, err := r.decoded.Read(p)
		if n == 0 {
			return 0, err
		}
		if n = r.mendLineEnds(p[:n]); n > 0 || err != nil {
			return n, err
		}
	}
}

// mendLineEnds works in place, and returns the new length.
func (r *reader) mendLineEnds(p []byte) int {
	if !r.afterCR && bytes.IndexByte(p, '\r') < 0 {
		return len(p)
	}
	n := 0
	for _, b := range p {
		skip := r.afterCR && b == '\n'
		if r.afterCR = b == '\r'; r.afterCR {
			b = '\n'
		}
		if !skip {
			p[n] = b
			n++
		}
	}
	return n
}

// decode tells the encoding from the first bytes.
func decode(r io.Reader) io.Reader {
	// Not io.ReadFull, which reports a short file with the error that a cut-off archive gives too.
	head, err := io.ReadAll(io.LimitReader(r, int64(len(byteOrderMark))))
	if err != nil || len(head) < len(byteOrderMark) {
		r = ended{err}
	}
	if string(head) == byteOrderMark {
		return r
	}
	whole := io.MultiReader(bytes.NewReader(head), r)
	switch {
	case len(head) < 2:
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(whole)
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(whole)
	}
	return whole
}

// ended stands for a source that has failed or, with no error, is used up.
type ended struct{ err error }

func (e ended) Read([]byte) (int, error) { return 0, cmp.Or(e.err, io.EOF) }
