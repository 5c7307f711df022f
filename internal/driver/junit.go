package driver

import (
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
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
)

// Results is what the JUnit files of an e2e command say, by test name.
type Results struct {
	Files []string
	// A test that both failed and passed has Flaked. One that failed and is Informing does not block.
	Passed, Failed, Flaked, Informing []string
}

// scaffolding matches the cases in which Ginkgo reports its own set-up. They pass even when no test runs.
var scaffolding = regexp.MustCompile(`^\[?((Synchronized|Report)?(Before|After)Suite|DeferCleanup)`)

// XMLFiles notes the XML files under a directory, so that those that a command writes can be told from older ones.
func XMLFiles(dir string) (map[string]time.Time, error) {
	files := map[string]time.Time{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.EqualFold(filepath.Ext(path), ".xml") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[filepath.Join(dir, path)] = info.ModTime()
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
	tests := map[string]*outcomes{}
	for _, path := range slices.Sorted(maps.Keys(now)) {
		if now[path].Equal(before[path]) {
			continue
		}
		isJUnit, err := readJUnit(path, tests)
		if err != nil {
			return results, fmt.Errorf("%s: %w", path, err)
		}
		if isJUnit {
			results.Files = append(results.Files, path)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(tests)) {
		switch test := tests[key]; {
		case test.failed && test.passed:
			results.Flaked = append(results.Flaked, test.name)
		case test.failed:
			results.Failed = append(results.Failed, test.name)
		case test.informed:
			results.Informing = append(results.Informing, test.name)
		case test.passed && !scaffolding.MatchString(test.name):
			results.Passed = append(results.Passed, test.name)
		}
	}
	return results, nil
}

type outcomes struct {
	name                     string
	passed, failed, informed bool
}

type testCase struct {
	Name       string     `xml:"name,attr"`
	Class      string     `xml:"classname,attr"`
	Status     string     `xml:"status,attr"`
	Lifecycle  string     `xml:"lifecycle,attr"`
	Failure    *struct{}  `xml:"failure"`
	Error      *struct{}  `xml:"error"`
	Skipped    *struct{}  `xml:"skipped"`
	Properties []property `xml:"properties>property"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// readJUnit passes over XML of other kinds. A JUnit file that is cut off is an error, since its failures may be lost.
func readJUnit(path string, tests map[string]*outcomes) (isJUnit bool, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	decoder := xml.NewDecoder(plaintext.NewReader(file))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // it is UTF-8 by now
	named := strings.Contains(strings.ToLower(filepath.Base(path)), "junit")
	for {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && named && !isJUnit:
			return false, errors.New("it has no test suite")
		case errors.Is(err, io.EOF), err != nil && !isJUnit && !named:
			return isJUnit, nil
		case err != nil:
			return false, err
		}
		element, starts := token.(xml.StartElement)
		switch {
		case !starts:
		case strings.HasPrefix(element.Name.Local, "testsuite"):
			isJUnit = true
		case !isJUnit:
			return false, nil
		case element.Name.Local == "testcase":
			var c testCase
			if err := decoder.DecodeElement(&c, &element); err != nil {
				return false, err
			}
			// Only a retry in the same file makes a flake. A pass in another may be of another configuration.
			c.addTo(tests, path+"\x00"+c.Class+"\x00"+c.Name)
		}
	}
}

func (c testCase) addTo(tests map[string]*outcomes, key string) {
	if tests[key] == nil {
		tests[key] = &outcomes{name: c.Name}
	}
	informing := c.Lifecycle == "informing" || slices.Contains(c.Properties, property{"lifecycle", "informing"})
	switch test, failed := tests[key], c.Failure != nil || c.Error != nil; {
	case failed && informing:
		test.informed = true
	case failed:
		test.failed = true
	case c.Skipped == nil && !slices.Contains([]string{"skipped", "pending", "disabled", "notrun"}, c.Status):
		test.passed = true
	}
}
