package matrixfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// maxFileSize is over a hundred thousand rows; real matrices have about a hundred.
const maxFileSize = 16 << 20

// ReadOptions says how to read a matrix. The zero value reads every row, in any format.
type ReadOptions struct {
	// Release, such as "4.20" or "v1.34.3", leaves out the rows whose Since and Until columns exclude it.
	Release string
	// Format is told from the content if it is empty. The file's name never counts.
	Format Format
}

// ReadFile reads the matrix at path, as Read does.
func ReadFile(path string, opts ReadOptions) (matrix.Matrix, error) {
	file, err := os.Open(path)
	if err != nil {
		return matrix.Matrix{}, err
	}
	defer file.Close()
	return Read(file, path, opts)
}

// Read reads a matrix as Write, people, spreadsheets or any version of openshift-kni/commatrix save it. Only protocol
// and port are required. An error starts with name and gives the line and the cause; no row is ever passed over for
// being wrong.
func Read(r io.Reader, name string, opts ReadOptions) (matrix.Matrix, error) {
	flows, err := readFlows(r, name, opts)
	if err != nil {
		return matrix.Matrix{}, fmt.Errorf("%s: %w", name, err)
	}
	return matrix.New(flows...), nil
}

func readFlows(r io.Reader, name string, opts ReadOptions) ([]matrix.Flow, error) {
	release, err := parseRelease(opts.Release)
	if err != nil {
		return nil, fmt.Errorf("release %w", err)
	}
	text, err := plaintext.ReadAll(r, maxFileSize)
	if err != nil {
		return nil, err
	}
	switch start := strings.TrimSpace(text); {
	case start == "":
		return nil, errors.New("the file is empty")
	case strings.HasPrefix(start, "```"):
		return nil, errors.New("the text is inside a code fence: remove the lines with ```")
	}
	if opts.Format == "" {
		opts.Format = detect(text)
	}
	format, err := ParseFormat(string(opts.Format))
	if err != nil {
		return nil, err
	}

	var flows []matrix.Flow
	add := func(r record) error {
		flow, err := r.flow(name)
		if err != nil {
			return err
		}
		holds, err := r.holdsIn(release)
		if holds {
			flows = append(flows, flow)
		}
		return err
	}
	switch format {
	case JSON:
		err = readEntries(text, parseJSON, add)
	case YAML:
		err = readEntries(text, parseYAML, add)
	case Markdown, AsciiDoc:
		err = readMarkup(text, add)
	default:
		err = readCSV(text, add)
	}
	return flows, err
}

var (
	// startsAsJSON leaves out YAML's {port: 22}, AsciiDoc's [%header], and a title such as "[Draft] Ports".
	startsAsJSON = regexp.MustCompile(`^\s*(//.*\s*)*[\[{][\s\[{]*(["/\]}]|$)`)
	yamlLine     = regexp.MustCompile(`^\s*(- |[\[{]|["']?\w[\w -]*["']?:(\s|$))`)
)

// detect picks the reader that will either take the text or say best what is wrong with it.
func detect(text string) Format {
	if startsAsJSON.MatchString(text) {
		return JSON
	}
	lines := strings.Split(text, "\n")
	l, _ := findLayout(lines) // what is wrong with a header is for the reader to say
	if l.separator == '|' && tableRule.MatchString(text) {
		return Markdown
	}
	// A title can look like YAML, and a line of YAML like a header. Then the rows under the header settle it.
	doubtful := slices.ContainsFunc(lines[:l.headerLine], func(line string) bool {
		return yamlLine.MatchString(line) || strings.HasPrefix(strings.TrimSpace(line), "#")
	})
	if l.isMatrix() && (!doubtful || slices.ContainsFunc(lines[l.headerLine:], l.isDataLine)) {
		return CSV
	}
	if slices.ContainsFunc(lines[l.headerLine:], yamlLine.MatchString) {
		return YAML
	}
	return CSV
}
