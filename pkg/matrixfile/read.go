package matrixfile

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"k8s.io/apimachinery/pkg/util/sets"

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
	c := content{name: name, seen: sets.New[[sha256.Size]byte]()}
	if err := c.read(r, opts); err != nil {
		return matrix.Matrix{}, fmt.Errorf("%s: %w", name, err)
	}
	return matrix.New(c.flows...).WithGaps(c.gaps...), nil
}

// content is what has been read of one file.
type content struct {
	name    string
	release *version.Version
	flows   []matrix.Flow
	gaps    matrix.Gaps
	seen    sets.Set[[sha256.Size]byte]
}

func (c *content) read(r io.Reader, opts ReadOptions) (err error) {
	if c.release, err = parseRelease(opts.Release); err != nil {
		return fmt.Errorf("release %w", err)
	}
	text, err := plaintext.ReadAll(r, maxFileSize)
	if err != nil {
		return err
	}
	return plaintext.Explain(c.parse(text, opts.Format), text)
}

func (c *content) parse(text string, format Format) error {
	switch start := strings.TrimSpace(text); {
	case start == "":
		return errors.New("the file is empty")
	case strings.HasPrefix(start, "```"):
		return errors.New("the text is inside a code fence: remove the lines with ```")
	}
	if format == "" {
		format = detect(text)
	}
	switch format, err := ParseFormat(string(format)); format {
	case JSON:
		return readEntries(text, parseJSON, c)
	case YAML:
		return readEntries(text, parseYAML, c)
	case Markdown, AsciiDoc:
		return readMarkup(text, c.add)
	case CSV:
		return readCSV(text, c.add)
	default:
		return err
	}
}

func (c *content) add(r record) error {
	flow, err := r.flow(c.name)
	if err != nil {
		return err
	}
	holds, err := r.holdsIn(c.release)
	if holds && !c.repeats(r) {
		c.flows = append(c.flows, flow)
	}
	return err
}

// repeats reports whether a row says just what an earlier one did, and so would only cost memory.
func (c *content) repeats(r record) bool {
	var text strings.Builder
	for _, column := range slices.Sorted(maps.Keys(r.fields)) {
		fmt.Fprint(&text, column, "\x00", r.get(column), "\x00")
	}
	sum := sha256.Sum256([]byte(text.String()))
	defer c.seen.Insert(sum)
	return c.seen.Has(sum)
}

// addDenied is add for an entry of the list Denied, which need not say so itself.
func (c *content) addDenied(r record) error {
	if denied, err := parseAction(r.get(colAction)); err != nil || !denied && r.get(colAction) != "" {
		return r.blame(colAction, cmp.Or(err, errors.New("an entry under Denied cannot allow: move it to Ports")))
	}
	r.fields[colAction] = field{string(matrix.Deny), r.line}
	return c.add(r)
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
