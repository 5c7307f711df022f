//go:build linux

package manual

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/source/policy"
)

func pages(t *testing.T) []string {
	t.Helper()
	names := []string{"README.md"}
	must(t, fs.WalkDir(os.DirFS(inCheckout(t, ".")), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

var (
	fence     = regexp.MustCompile("^\\s*(?:```+|~~~+)\\s*(\\w*)")
	prompt    = regexp.MustCompile(`^\s*[$#] (.*)`)
	continued = regexp.MustCompile(`(\\|\||&&)\s*$`)
	ourLine   = regexp.MustCompile(`^\s*(\$ |(oc|kubectl) commatrix |commatrix-(tests|lab) )`)
)

// scriptOf returns a page with all but its commands blanked out, so that bash counts the page's own lines.
func scriptOf(page string) (string, error) {
	var (
		script          []string
		language        string
		inside, goingOn bool
	)
	for i, line := range strings.Split(page, "\n") {
		var code string
		switch opened, typed := fence.FindStringSubmatch(line), prompt.FindStringSubmatch(line); {
		case opened != nil:
			inside, language = !inside, opened[1]
		case !inside:
		case language == "sh" || language == "bash" || language == "shell" || goingOn:
			code = line
		case language == "console":
			if typed != nil {
				code = typed[1]
			}
		case language == "" && ourLine.MatchString(line):
			return "", fmt.Errorf("line %d has a command: mark its block as sh or console, or as text if it is output", i+1)
		}
		script, goingOn = append(script, code), continued.MatchString(code)
	}
	return strings.Join(script, "\n"), nil
}

func TestTheManualsPolicyIsValid(t *testing.T) {
	_, example, _ := strings.Cut(read(t, inCheckout(t, "docs/reference/policy.md")), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	NewWithT(t).Expect(policy.ReadFile(write(t, example))).To(HaveField("Rows", Not(BeEmpty())))
}

func TestOnlyCommandsAreTakenFromAPage(t *testing.T) {
	g := NewWithT(t)
	page := func(lines ...string) string { return strings.ReplaceAll(strings.Join(lines, "\n"), "'''", "```") }
	g.Expect(scriptOf(page(
		"text", "  '''sh", "  a # note", "  '''", "'''console", `$ b \`, "  c", "output", "# d", "'''", "'''yaml", "e", "'''",
	))).To(Equal(page("", "", "  a # note", "", "", `b \`, "  c", "", "d", "", "", "", "")))
	g.Expect(scriptOf(page("'''", "oc commatrix generate", "'''"))).Error().To(MatchError(ContainSubstring("line 2")))
}
