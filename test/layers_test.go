// Package test holds the tests of the project's own shape.
package test

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const module = "github.com/commatrix-tests/commatrix-tests/"

// layers returns the patterns of each row of the table of packages, top first.
func layers(t *testing.T) (rows [][]string) {
	page, err := os.ReadFile("../docs/architecture.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	_, section, _ := strings.Cut(string(page), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) > 2 {
			var row []string
			for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cells[2], -1) {
				row = append(row, match[1])
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// names reports whether a pattern is a package's path, with or without "internal/".
func names(pkg string) func(pattern string) bool {
	return func(pattern string) bool {
		whole, _ := path.Match(pattern, pkg)
		short, _ := path.Match("internal/"+pattern, pkg)
		return whole || short
	}
}

func TestImportsRunAsTheArchitectureDrawsThem(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"../cmd/...", "../ci/...", "../docs-matrices", "../internal/...", "../pkg/...", "./conformance").Output()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	rows := layers(t)
	layerOf := func(pkg string) int {
		return slices.IndexFunc(rows, func(row []string) bool { return slices.ContainsFunc(row, names(pkg)) })
	}
	var packages []string
	for line := range strings.Lines(string(listing)) {
		var ours []string
		for word := range strings.FieldsSeq(line) {
			if pkg, found := strings.CutPrefix(word, module); found && !strings.HasPrefix(pkg, "test/lab") {
				ours = append(ours, pkg)
			}
		}
		pkg := ours[0]
		if packages = append(packages, pkg); layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range ours[1:] {
			if layerOf(imported) < layerOf(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
	for _, pattern := range slices.Concat(rows...) {
		if !slices.ContainsFunc(packages, func(pkg string) bool { return names(pkg)(pattern) }) {
			t.Errorf("the table has %s, which is no package", pattern)
		}
	}
}
