//go:build linux

package manual

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^\\s*```.*?^\\s*```")
	link      = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	unspoken  = regexp.MustCompile(`[^\w -]`)
)

// anchorsOf returns the names that GitHub gives to a page's headings.
func anchorsOf(page string) (anchors []string) {
	for _, m := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksResolveAndReachEveryPage(t *testing.T) {
	linked := map[string]bool{"README.md": true}
	for _, name := range append(pages(t), "CHANGELOG.md") {
		for _, m := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(read(t, inCheckout(t, name)), ""), -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
				linked[target] = true
			}
			if _, err := os.Stat(inCheckout(t, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, m[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(read(t, inCheckout(t, target))), anchor) {
				t.Errorf("%s links to %s, which is no heading", name, m[1])
			}
		}
	}
	for _, name := range pages(t) {
		if !linked[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}

func TestAnchorsAreThoseOfGitHub(t *testing.T) {
	NewWithT(t).Expect(anchorsOf("# A node's rules\n```sh\n# a comment\n```\n### `--guard-nat`\n")).
		To(Equal([]string{"a-nodes-rules", "--guard-nat"}))
}
