// Package test holds the tests of the project's own shape.
package test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const module = "github.com/commatrix-tests/commatrix-tests/"

// leaves are what every stage may import. They import no stage.
var leaves = []string{"finding", "kube", "nftable", "plaintext", "atomicfile", "progress", "version"}

// stageOf returns the folder of internal/ that holds a package, or "".
func stageOf(pkg string) string {
	rest, internal := strings.CutPrefix(pkg, module+"internal/")
	if !internal {
		return ""
	}
	stage, _, _ := strings.Cut(rest, "/")
	return stage
}

// mayImport returns the words of the sentence in which a stage's doc.go says so.
func mayImport(t *testing.T, stage string) []string {
	if slices.Contains(leaves, stage) {
		return nil
	}
	doc, err := os.ReadFile("../internal/" + stage + "/doc.go")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	_, sentence, found := strings.Cut(string(doc), "// Imports:")
	NewWithT(t).Expect(found).To(BeTrue(), "the doc.go of %s", stage)
	sentence, _, _ = strings.Cut(sentence, ".")
	return regexp.MustCompile(`[a-z]+`).FindAllString(sentence, -1)
}

func TestAStageImportsWhatItSaysAndOnlyFromBelow(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"../internal/...").Output()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	page, err := os.ReadFile("../docs/development/architecture.md")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	drawnAt := func(stage string) int { return strings.Index(string(page), "─ "+stage+"/") }

	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		stage := stageOf(packages[0])
		if drawnAt(stage) < 0 {
			t.Errorf("the architecture's tree lacks %s", stage)
		}
		allowed := mayImport(t, stage)
		for _, imported := range packages[1:] {
			switch other := stageOf(imported); {
			case other == "", other == stage, slices.Contains(leaves, other):
			case !slices.Contains(allowed, other), drawnAt(other) < drawnAt(stage):
				t.Errorf("%s imports %s", packages[0], imported)
			}
		}
	}
}
