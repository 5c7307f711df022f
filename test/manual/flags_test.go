//go:build linux

package manual

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

var update = flag.Bool("update", false, "rewrite the manual's tables of flags from the programs' help")

// generated is the tables of a program, or of a target, between the two comments that mark their place.
var generated = regexp.MustCompile(`(?s)<!-- flags of (\S+) -->\n.*?<!-- end -->`)

func TestFlagTablesAreTheProgramsHelp(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the programs, which -short leaves out")
	}
	all := append(slices.Clone(programs), "commatrix-controller")
	var shown []string
	for _, name := range pages(t) {
		page := read(t, inCheckout(t, name))
		current := generated.ReplaceAllStringFunc(page, func(block string) string {
			subject, tables := generated.FindStringSubmatch(block)[1], targetTable
			if shown = append(shown, subject); slices.Contains(all, subject) {
				tables = programTables
			}
			return fmt.Sprintf("<!-- flags of %s -->\n%s<!-- end -->", subject, tables(t, subject))
		})
		if current != page && *update {
			must(t, os.WriteFile(inCheckout(t, name), []byte(current), 0o600))
		} else if current != page {
			t.Errorf(`%s is behind the programs' help: run "make generate"`, name)
		}
	}
	targets := regexp.MustCompile(`Targets: ([^.]+)\.`).FindStringSubmatch(ask(t, "oc-commatrix audit --help"))
	NewWithT(t).Expect(targets).NotTo(BeNil())
	all = append(all, regexp.MustCompile(`[\w-]+`).FindAllString(targets[1], -1)...)
	NewWithT(t).Expect(shown).To(ContainElements(all))
}

// ask returns what a program prints, with no path of this machine among its defaults.
func ask(t *testing.T, line string, more ...string) string {
	t.Helper()
	words := append(strings.Fields(line), more...)
	env := []string{"HOME=~", "XDG_CACHE_HOME=", "COMMATRIX_LAB_CACHE=", "COMMATRIX_LAB_STATE="}
	return program.Run(t, program.Command(env, program.Build(t, words[0]), words[1:]...)).Must(t).Stdout
}

// option is a flag as a command's help has it.
type option struct{ name, spelling, meaning string }

var flagLine = regexp.MustCompile(`(?m)^(?:  (-\w, )|      )--([\w-]+)( \S+)?  +(.*(?:\n {8,}.*)*)`)

func optionsIn(help string) (options []option) {
	if at := regexp.MustCompile(`(?m)^Flags.*:$`).FindStringIndex(help); at != nil {
		own, _, _ := strings.Cut(help[at[0]:], "\nGlobal Flags:")
		for _, m := range flagLine.FindAllStringSubmatch(own, -1) {
			options = append(options, option{m[2], m[1] + "--" + m[2] + m[3], strings.Join(strings.Fields(m[4]), " ")})
		}
	}
	return options
}

func row(cells ...string) string {
	return "| " + strings.ReplaceAll(strings.ReplaceAll(strings.Join(cells, "\x00"), "|", `\|`), "\x00", " | ") + " |\n"
}

// flagTable has each flag once, with the commands that take it in that sense.
func flagTable(takenBy map[option][]string, withCommands bool) string {
	table := "| Flag | Meaning |\n|---|---|\n"
	if withCommands {
		table = "| Flag | Meaning | Commands |\n|---|---|---|\n"
	}
	for _, o := range slices.SortedFunc(maps.Keys(takenBy), func(a, b option) int {
		return slices.Compare([]string{a.name, a.meaning, a.spelling}, []string{b.name, b.meaning, b.spelling})
	}) {
		cells := []string{"`" + o.spelling + "`", o.meaning}
		if withCommands {
			cells = append(cells, strings.Join(takenBy[o], ", "))
		}
		table += row(cells...)
	}
	return table
}

func programTables(t *testing.T, name string) string {
	t.Helper()
	kubectls := optionsIn(ask(t, "oc-commatrix --help")) // --help is among them
	commands, takenBy := "", map[option][]string{}
	var visit func(path, label string)
	visit = func(path, label string) {
		for _, o := range optionsIn(ask(t, name+" "+path+" --help")) {
			if !slices.ContainsFunc(kubectls, func(k option) bool { return k.name == o.name }) {
				takenBy[o] = append(takenBy[o], label)
			}
		}
		for offer := range strings.Lines(ask(t, name+" __complete "+path, "")) {
			word, summary, isCommand := strings.Cut(strings.TrimSpace(offer), "\t")
			if isCommand && word != "help" && path != "completion" && word[0] != '-' {
				below := strings.TrimSpace(path + " " + word)
				commands += row("`"+below+"`", summary)
				visit(below, word)
			}
		}
	}
	if visit("", "all"); commands == "" {
		return flagTable(takenBy, false)
	}
	return "| Command | What it does |\n|---|---|\n" + commands + "\n" + flagTable(takenBy, true)
}

func targetTable(t *testing.T, name string) string {
	t.Helper()
	takenBy := map[option][]string{}
	for _, command := range []string{"audit", "generate --format"} {
		// A target that lacks the ability gets the command's general help.
		if help := ask(t, "oc-commatrix "+command, name, "--help"); strings.Contains(help, "\nFlags of "+name+":") {
			for _, o := range optionsIn(help) {
				takenBy[o] = append(takenBy[o], strings.Fields(command)[0])
			}
		}
	}
	if len(takenBy) == 0 {
		t.Errorf("%s is neither a program nor a target with flags", name)
	}
	return flagTable(takenBy, true)
}

func TestFlagsAreReadFromHelp(t *testing.T) {
	NewWithT(t).Expect(optionsIn(`Examples:
      --not-a-flag   of an example

Flags:
      --audit TARGET=FILE   One line,
                            and another
  -y, --yes                 Do not ask

Global Flags:
      --inherited   Listed with its own command
`)).To(Equal([]option{{"audit", "--audit TARGET=FILE", "One line, and another"}, {"yes", "-y, --yes", "Do not ask"}}))
}
