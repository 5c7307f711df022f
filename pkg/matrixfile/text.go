package matrixfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// maxFileSize is over a hundred thousand rows; real matrices have about a hundred.
const maxFileSize = 16 << 20

// readText returns a file as UTF-8 with LF line ends, however an editor or a spreadsheet saved it.
func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("the file is larger than %d MiB, the limit for a matrix", maxFileSize>>20)
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return "", errors.New("this is a workbook or an archive: save the sheet as CSV")
	}
	if data, err = encodingOf(data).NewDecoder().Bytes(data); err != nil {
		return "", err
	}
	if bytes.ContainsRune(data, 0) {
		return "", errors.New("this is not a text file: save the matrix as CSV")
	}
	// Ctrl-Z ends files from some Windows programs; byte order marks also appear inside files that were joined.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\x1a", "").Replace(string(data)), nil
}

func encodingOf(data []byte) encoding.Encoding {
	twoBytes := len(data) >= 2
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), twoBytes && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), twoBytes && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case utf8.Valid(data), bytes.HasPrefix(data, []byte("\ufeff")):
		return unicode.UTF8
	}
	return charmap.Windows1252
}
