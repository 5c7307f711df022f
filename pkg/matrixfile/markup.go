package matrixfile

import (
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	// everyGroup is emphasized in both languages. No name can be written so, as its underscores would be escaped.
	everyGroup    = "_every group_"
	asciiDocFence = "|==="
)

var (
	// markdownPunctuation starts emphasis, code, links, bare links, mentions, formulas, templates and the next cell.
	markdownPunctuation = regexp.MustCompile("[|*_`~\\[\\]@${}]|://|(?i:www)\\.")
	// markdownUnsafe is what a backslash cannot be trusted to escape.
	markdownUnsafe = regexp.MustCompile(`[&<>\\\p{C}\p{Zl}\p{Zp}]`)
	markdownEscape = regexp.MustCompile(`\\[[:punct:]]`)
	// asciiDocUnsafe is all but plain words, since what a backslash escapes in AsciiDoc depends on what follows it.
	asciiDocUnsafe = regexp.MustCompile(`[^\pL\pN .,/()-]|-{2,}|\.{3,}|\({2,}|\((C|R|TM)\)`)

	// tableRule is the line under a Markdown header, or the one around an AsciiDoc table.
	tableRule = regexp.MustCompile(`(?m)^ *(\|={3,}|\|? *:?-+:? *(\| *:?-+:? *)+\|?) *$`)
)

func writeMarkdown(w io.Writer, m matrix.Matrix, columns []column) error {
	rows := markupRows(m, columns, escapeMarkdown)
	rows = slices.Insert(rows, 1, strings.Join(slices.Repeat([]string{"---"}, len(columns)), " | "))
	_, err := fmt.Fprintf(w, "| %s |\n", strings.Join(rows, " |\n| "))
	return err
}

func writeAdoc(w io.Writer, m matrix.Matrix, columns []column) error {
	var body strings.Builder
	for _, row := range markupRows(m, columns, escapeAdoc) {
		fmt.Fprintf(&body, "| %s\n", strings.TrimSpace(row))
	}
	_, err := fmt.Fprintf(w, "[%%header%%autowidth,cols=\"%d*\"]\n%s\n%s%[2]s\n",
		len(columns), asciiDocFence, body.String())
	return err
}

// markupRows returns the header and the rows, without their outer bars.
func markupRows(m matrix.Matrix, columns []column, escape func(string) string) []string {
	rows := []string{strings.Join(titles(columns), " | ")}
	for _, flow := range m.Rows() {
		values := cells(flow, columns, escape)
		if flow.Group == matrix.EveryGroup {
			values[slices.Index(columns, colGroup)] = everyGroup
		}
		rows = append(rows, strings.Join(values, " | "))
	}
	return rows
}

func escapeMarkdown(text string) string {
	text = markdownUnsafe.ReplaceAllStringFunc(text, characterReferences)
	return markdownPunctuation.ReplaceAllStringFunc(text, func(match string) string {
		if www, found := strings.CutSuffix(match, "."); found {
			return www + `\.`
		}
		return `\` + match
	})
}

func escapeAdoc(text string) string {
	return asciiDocUnsafe.ReplaceAllStringFunc(text, characterReferences)
}

func characterReferences(text string) string {
	var out strings.Builder
	for _, r := range text {
		fmt.Fprintf(&out, "&#%02d;", r) // Asciidoctor knows no reference of one digit
	}
	return out.String()
}

// markupCells splits a line of a Markdown or AsciiDoc table. It returns nothing for the text around the table.
func markupCells(line string) []string {
	line = strings.TrimSpace(line)
	if !strings.Contains(line, "|") || strings.HasPrefix(line, "//") || tableRule.MatchString(line) {
		return nil
	}
	line = markdownEscape.ReplaceAllStringFunc(line, func(match string) string { return characterReferences(match[1:]) })
	values := strings.Split(strings.TrimPrefix(line, "|"), "|")
	for i, value := range values {
		if values[i] = html.UnescapeString(value); strings.TrimSpace(value) == everyGroup {
			values[i] = ""
		}
	}
	return values
}

// readMarkup reads tables that have one row on each line, as they are written here.
func readMarkup(text string, add func(record) error) error {
	var l layout
	number := 0
	for line := range strings.Lines(text) {
		number++
		values := markupCells(line)
		if values == nil {
			continue
		}
		// Each table on a page has its own header.
		switch next, err := layoutOf(values); {
		case next.isMatrix() && err != nil:
			return atLine(number, err)
		case next.isMatrix():
			l = next
			l.separator = '|'
		case l.isMatrix():
			if err := (row{l, values}).addTo(add, number); err != nil {
				return err
			}
		case slices.ContainsFunc(values, namesPortProtocol):
			return atLine(number, errAboveHeader)
		}
	}
	if !l.isMatrix() {
		return errNoHeader
	}
	return nil
}
