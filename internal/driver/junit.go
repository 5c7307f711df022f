package driver

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
)

// Results is what the JUnit files of an e2e command say, by test name.
type Results struct {
	Files []string
	// A test that both failed and passed has Flaked. One that failed and is Informing does not block.
	Passed, Failed, Flaked, Informing []string
}

// scaffolding matches the cases in which Ginkgo reports its own set-up. They pass even when no test runs.
var scaffolding = regexp.MustCompile(`^\[?((Synchronized|Report)?(Before|After)Suite|DeferCleanup)\b`)

// XMLFiles notes the XML files under a directory, so that those that a command writes can be told from older ones.
func XMLFiles(dir string) (map[string]time.Time, error) {
	files := map[string]time.Time{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(filepath.Ext(path), ".xml") {
			return err
		}
		path = filepath.Join(dir, path)
		info, err := os.Stat(path) // which follows a link
		if err == nil && info.Mode().IsRegular() {
			files[path] = info.ModTime()
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return files, err
}

// ReadResults reads the JUnit under a directory that is newer than what XMLFiles noted.
func ReadResults(dir string, before map[string]time.Time) (Results, error) {
	var results Results
	now, err := XMLFiles(dir)
	if err != nil {
		return results, err
	}
	for _, path := range slices.Sorted(maps.Keys(now)) {
		if now[path].Equal(before[path]) {
			continue
		}
		suites, err := readSuites(path)
		if err != nil {
			return results, fmt.Errorf("%s: %w", path, err)
		}
		if len(suites) > 0 {
			results.Files = append(results.Files, path)
		}
		for _, suite := range suites {
			results.addSuite(suite, filepath.Base(path))
		}
	}
	return results, nil
}

// element is any element of a JUnit file, without its text.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name,attr"`
	Class     string    `xml:"classname,attr"`
	Status    string    `xml:"status,attr"`
	Lifecycle string    `xml:"lifecycle,attr"`
	Value     string    `xml:"value,attr"`
	Failures  string    `xml:"failures,attr"`
	Errors    string    `xml:"errors,attr"`
	Children  []element `xml:",any"`
}

func (e element) count(kinds ...string) (n int) {
	for _, child := range e.Children {
		if slices.Contains(kinds, child.XMLName.Local) {
			n++
		}
	}
	return n
}

func (e element) informing() bool {
	asProperty := e.XMLName.Local == "property" && e.Name == "lifecycle" && e.Value == "informing"
	return e.Lifecycle == "informing" || asProperty || slices.ContainsFunc(e.Children, element.informing)
}

type outcomes struct {
	name                     string
	passed, failed, informed bool
	// final is set for a failure that no pass of the same name makes a flake.
	final bool
}

// addSuite returns how many failures it has accounted for. Only a retry in the same suite makes a flake: a pass in
// another may be of another configuration.
func (r *Results) addSuite(suite element, file string) (failures int) {
	tests := map[string]*outcomes{}
	for _, child := range suite.Children {
		if child.XMLName.Local != "testcase" {
			failures += r.addSuite(child, file)
			continue
		}
		key := child.Class + "\x00" + child.Name
		if tests[key] == nil {
			tests[key] = &outcomes{name: child.Name}
		}
		failures += tests[key].add(child)
	}
	for _, key := range slices.Sorted(maps.Keys(tests)) {
		switch test := tests[key]; {
		case test.failed && test.passed && !test.final:
			r.Flaked = append(r.Flaked, test.name)
		case test.failed:
			r.Failed = append(r.Failed, test.name)
		case test.informed:
			r.Informing = append(r.Informing, test.name)
		case test.passed && !scaffolding.MatchString(test.name):
			r.Passed = append(r.Passed, test.name)
		}
	}
	// A suite that broke outside its tests says so only in its totals, or in an element of its own.
	counted := max(number(suite.Failures)+number(suite.Errors), failures+suite.count("failure", "error"))
	if counted > failures {
		r.Failed = append(r.Failed, fmt.Sprintf("(no name: the suite %q in %s counts %d failed, and lists %d)",
			suite.Name, file, counted, failures))
	}
	return counted
}

func number(text string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(text)) // some writers leave a total empty
	return n
}

// add notes one run of the test, and returns how many failures that reports.
func (o *outcomes) add(run element) int {
	failures := run.count("failure", "error")
	// This is Ginkgo, which lists a retried spec once. A namesake is another spec, or another process's set-up.
	final := slices.Contains([]string{"failed", "panicked", "interrupted", "aborted", "timedout"}, run.Status)
	if final {
		failures = max(failures, 1)
	}
	switch {
	case failures > 0 && run.informing():
		o.informed = true
	case failures > 0:
		o.failed, o.final = true, o.final || final || scaffolding.MatchString(run.Name)
	case run.count("skipped") == 0 && !slices.Contains([]string{"skipped", "pending", "disabled", "notrun"}, run.Status):
		o.passed = true
	}
	return failures
}

// readSuites passes over XML of other kinds. A file that is cut off is an error, even before it shows its kind, since
// failures may be lost with the rest.
func readSuites(path string) (suites []element, _ error) {
	text, err := readXML(path)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // it is UTF-8 by now
	named := strings.Contains(strings.ToLower(filepath.Base(path)), "junit")
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && len(suites) == 0:
			return nil, errors.New("it has no test suite")
		case errors.Is(err, io.EOF):
			return suites, nil
		case err != nil:
			return nil, err
		}
		switch start, starts := token.(xml.StartElement); {
		case !starts:
		case start.Name.Local == "testsuite", start.Name.Local == "testsuites":
			var suite element
			if err := decoder.DecodeElement(&suite, &start); err != nil {
				return nil, err
			}
			suites = append(suites, suite)
		case len(suites) == 0 && !named:
			return nil, nil
		}
	}
}

var (
	declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*encoding=["']([^"']+)`)
	controlReference = regexp.MustCompile(`&#(x0*1?[[:xdigit:]]|0*([12]?\d|3[01]));`)
)

// readXML returns a file as UTF-8, with spaces for the control characters that XML forbids. Tests print colour codes
// and binary data, and not every writer keeps those out of its report.
func readXML(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(plaintext.NewReader(file))
	if err != nil {
		return nil, err
	}
	if label := declaredEncoding.FindSubmatch(text); label != nil && !utf8.Valid(text) {
		if encoding, unknown := htmlindex.Get(string(label[1])); unknown == nil {
			if text, err = encoding.NewDecoder().Bytes(text); err != nil {
				return nil, err
			}
		}
	}
	return bytes.Map(func(r rune) rune {
		if r < ' ' && r != '\n' || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, controlReference.ReplaceAll(text, []byte(" "))), nil
}
