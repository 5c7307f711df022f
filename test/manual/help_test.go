//go:build linux

package manual

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var programs = []string{"oc-commatrix", "commatrix-tests", "commatrix-lab"}

// commandsUnder returns a command and all below it, but for Cobra's "help".
func (m machine) commandsUnder(t *testing.T, path string) []string {
	paths := []string{path}
	for _, offer := range m.offered(t, append(strings.Fields(path), "")...) {
		if name, _, isCommand := strings.Cut(offer, "\t"); isCommand && name != "help" {
			paths = append(paths, m.commandsUnder(t, path+" "+name)...)
		}
	}
	return paths
}

var examplesSection = regexp.MustCompile(`\nExamples:\n((?:(?: .*)?\n)+)`)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	var all []string
	for _, name := range programs {
		all = append(all, m.commandsUnder(t, name)...)
	}
	NewWithT(t).Expect(all).
		To(ContainElements("oc-commatrix firewall apply", "commatrix-tests list suites", "commatrix-lab up"))
	for _, path := range all {
		examples := examplesSection.FindStringSubmatch(m.run(t, append(strings.Fields(path), "--help")...).Must(t).Stdout)
		if examples == nil {
			t.Errorf("%s --help has no examples", path)
			continue
		}
		shown := false
		complaints := m.interpret(t, path+" --help", examples[1], func(c command) string {
			if slices.Contains(programs, c.direct()[0]) {
				shown = shown || strings.HasPrefix(c.String()+" ", path+" ")
				m.expectParses(t, c)
				expectKnownCommand(t, all, c)
			}
			return standInOutput(c)
		})
		if complaints != "" {
			t.Errorf("the examples of %s: %s", path, complaints)
		}
		if !shown {
			t.Errorf("no example of %s runs that command", path)
		}
	}
}

// expectKnownCommand refuses a word that stands where a command must, which Cobra would take for an argument.
func expectKnownCommand(t *testing.T, all []string, c command) {
	t.Helper()
	words := c.direct()
	for i := 1; i < len(words) && !strings.HasPrefix(words[i], "-"); i++ {
		parent := strings.Join(words[:i], " ") + " "
		hasCommands := slices.ContainsFunc(all, func(path string) bool { return strings.HasPrefix(path, parent) })
		if hasCommands && words[i] != "help" && !slices.Contains(all, parent+words[i]) {
			t.Errorf("%s: there is no command %q", c.at(), words[i])
		}
	}
}

func TestTheHelpNamesTheClientThatRanIt(t *testing.T) {
	help := newMachine(t).run(t, "kubectl", "commatrix", "firewall", "apply", "--help").Must(t).Stdout
	NewWithT(t).Expect(help).
		To(And(ContainSubstring("kubectl commatrix firewall apply --audit"), Not(ContainSubstring("oc commatrix"))))
}
