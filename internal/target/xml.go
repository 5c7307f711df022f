package target

import (
	"encoding/xml"
	"io"
	"strings"
)

// XMLDecoder reads an Input's text, which is UTF-8 by now, whatever encoding it declares.
func XMLDecoder(text string) *xml.Decoder {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return decoder
}
