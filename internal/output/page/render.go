package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

var (
	//go:embed web/*.tmpl
	templates embed.FS
	//go:embed web/page.css
	style string
	//go:embed web/page.js
	script string
	//go:embed web/filter.js
	filter string
)

// parsed waits for the first page, since most runs of the plugin write none.
var parsed = sync.OnceValues(func() (*template.Template, error) {
	// The two modules become one plain script, which unlike a module starts before the table has arrived.
	code := regexp.MustCompile(`(?m)^(export |import .*)`).ReplaceAllString(`"use strict";`+filter+script, "")
	code = strings.ReplaceAll(code, "\r\n", "\n") // as a browser does, before it takes the hash
	hash := sha256.Sum256([]byte(code))
	return template.New("").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(code) },
		"policy": func() string {
			return "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; " +
				"script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
		},
		"questions": func() []string { return questions[:] },
		"answers":   func() []answer { return answers },
		"messages":  messagesOf,
		"causes":    finding.ByCause,
		"slug":      func(a answer) string { return strings.ReplaceAll(string(a), " ", "-") },
		"when":      when,
		"count":     progress.Count[int],
		"add":       func(a, b int) int { return a + b },
	}).ParseFS(templates, "web/*.tmpl")
})

func when(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 MST") }

// twiceSafe keeps text as text under Spyglass, some versions of which put a page into a srcdoc attribute without
// escaping its ampersands. The browser then decodes it twice, so that "&lt;script" would start a script. With a
// comment after each of the two characters that can start markup, either reading gives the same text.
//
// There is no such remedy for attributes and the title, so the templates put nobody's text there but ours.
var twiceSafe = strings.NewReplacer("&lt;", "&lt;<!---->", "&amp;", "&amp;<!---->")

// Render returns the page.
func Render(p Page) ([]byte, error) {
	var text bytes.Buffer
	err := Write(&text, p)
	return text.Bytes(), err
}

// Write writes the page as it is made.
func Write(w io.Writer, p Page) error {
	if p.Run == nil && p.Survey == nil {
		return errors.New("a page needs a run or a matrix")
	}
	t, err := parsed()
	if err != nil {
		return err
	}
	v := viewOf(p)
	v.out = w
	if err := t.ExecuteTemplate(sealing{w}, "page", v); err != nil {
		return fmt.Errorf("writing the page: %w", err)
	}
	return nil
}

// sealing seals each write. A template writes each of its values whole.
type sealing struct{ to io.Writer }

func (s sealing) Write(html []byte) (int, error) {
	_, err := s.to.Write(Seal(string(html)))
	return len(html), err
}

// Seal is the last step for any page that html/template has written, and that Spyglass may show.
func Seal(html string) []byte {
	// A character that turns the direction of the text could make one name read as another.
	return []byte(progress.Plain(twiceSafe.Replace(strings.ReplaceAll(html, "\r\n", "\n"))))
}
