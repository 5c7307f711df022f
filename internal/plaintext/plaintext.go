// Package plaintext takes text as people give it: saved by any editor, shell or spreadsheet, and typed with slips.
package plaintext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"
)

// ErrNotText is the fault of a text that has NUL in it.
var ErrNotText = errors.New("this is not a text file, or it is UTF-16 without a byte-order mark: save it as UTF-8")

// ReadFile is ReadAll for a path, which its errors name.
func ReadFile(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a directory: name a file in it", path)
	}
	text, err := ReadAll(file, limit)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// ReadAll is NewReader for a small file, and refuses what is not text. Bytes that are not UTF-8 become U+FFFD, and
// change nothing around them. It reads no further than one byte past limit.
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
		return "", ErrNotText
	}
	text := strings.ToValidUTF8(string(data), string(utf8.RuneError))
	// Ctrl-Z ends files from some Windows programs; byte order marks also appear inside files that were joined.
	return strings.NewReplacer("\ufeff", "", "\x1a", "").Replace(text), nil
}

// Explain adds to an error about a text the first line that had a stray byte, which may be the cause: Windows-1252 has
// its own dashes, quotes and spaces.
func Explain(err error, text string) error {
	before, _, stray := strings.Cut(text, string(utf8.RuneError))
	if err == nil || !stray {
		return err
	}
	return fmt.Errorf("%w; line %d has a byte that is not UTF-8: save the file as UTF-8",
		err, 1+strings.Count(before, "\n"))
}

func size(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
