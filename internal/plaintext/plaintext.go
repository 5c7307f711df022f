// Package plaintext turns files, however an editor, a shell or a spreadsheet saved them, into UTF-8 with LF line ends.
package plaintext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// ReadAll is NewReader for a small file. Having all of it, it also takes what is not UTF-8 as Windows-1252, and
// refuses what is not text. It reads no further than one byte past limit.
func ReadAll(r io.Reader, limit int64) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return "", err
	}
	if int64(len(raw)) > limit {
		return "", fmt.Errorf("the file is larger than %s, the limit", size(limit))
	}
	if bytes.HasPrefix(raw, []byte("PK\x03\x04")) {
		return "", errors.New("this is a workbook or an archive, not text: save the sheet as CSV, or unpack it")
	}
	data, err := io.ReadAll(NewReader(bytes.NewReader(raw)))
	if err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("this is not a text file")
	}
	switch {
	case utf8.Valid(data):
	case bytes.HasPrefix(raw, []byte(byteOrderMark)):
		data = bytes.ToValidUTF8(data, []byte(string(utf8.RuneError)))
	default:
		if data, err = charmap.Windows1252.NewDecoder().Bytes(data); err != nil {
			return "", err
		}
	}
	// Ctrl-Z ends files from some Windows programs; byte order marks also appear inside files that were joined.
	return strings.NewReplacer(byteOrderMark, "", "\x1a", "").Replace(string(data)), nil
}

func size(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
