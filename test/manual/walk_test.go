//go:build linux

package manual

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// walkThroughs are followed on one lab, in this order, and must print what they show.
var walkThroughs = []string{"docs/guides/red-gate.md", "docs/guides/firewall-a-cluster.md", "docs/guides/day-two.md"}

// step is one of three things: a command of a console block, a block that a comment has saved as a file, or a scene,
// which is what happens to the cluster between two commands.
type step struct {
	line                 int
	command, file, scene string
	// shown is the command's output, or the file's content.
	shown []string
}

var (
	direction = regexp.MustCompile(`^<!-- (scene|file): (.+) -->$`)
	exitsWith = regexp.MustCompile(`# exits (\d)$`)
)

func stepsOf(page string) (steps []step) {
	var inside, typed, saving bool
	for i, line := range strings.Split(page, "\n") {
		switch opened, told := fence.FindStringSubmatch(line), direction.FindStringSubmatch(line); {
		case opened != nil:
			inside, typed, saving = !inside, opened[1] == "console", saving && !inside
		case told != nil && told[1] == "scene":
			steps = append(steps, step{line: i + 1, scene: told[2]})
		case told != nil:
			steps, saving = append(steps, step{line: i + 1, file: told[2]}), true
		case typed && strings.HasPrefix(line, "$ "):
			steps = append(steps, step{line: i + 1, command: line[2:]})
		case typed, inside && saving:
			steps[len(steps)-1].shown = append(steps[len(steps)-1].shown, line)
		}
	}
	return steps
}

func (s step) exitCode() (code int) {
	if said := exitsWith.FindStringSubmatch(s.command); said != nil {
		code, _ = strconv.Atoi(said[1])
	}
	return code
}

// volatile matches what differs from run to run: times, process ids, ports of the machine, counts of packets and ages.
var volatile = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|pid \d+|127\.0\.0\.1:\d+|\b(\d+m)?[\d.]+[sm]\b|` +
	`\b\d+( +)(would drop|dropped)\b`)

// missing returns the first line that a page shows and that the output lacks there. A page may leave lines out, and
// cut one short with "...".
func missing(shown []string, output string) string {
	steady := func(line string) string {
		return strings.Join(strings.Fields(volatile.ReplaceAllString(line, "_ $3")), " ")
	}
	rest := strings.Split(output, "\n")
	for _, line := range shown {
		want, cut := strings.CutSuffix(steady(line), "...")
		for found := want == ""; !found; rest = rest[1:] {
			if len(rest) == 0 {
				return line
			}
			found = steady(rest[0]) == want || cut && strings.HasPrefix(steady(rest[0]), want)
		}
	}
	return ""
}

func TestAWalkThroughIsHeldToWhatItShows(t *testing.T) {
	g := NewWithT(t)
	steps := stepsOf(strings.ReplaceAll("<!-- scene: a -->\n<!-- file: b -->\n'''csv\nc\n'''\n'''sh\nd\n'''\n"+
		"'''console\n$ e # exits 2\nf (pid 1)\n...\ng ...\n'''", "'''", "```"))
	g.Expect(steps).To(Equal([]step{
		{line: 1, scene: "a"}, {line: 2, file: "b", shown: []string{"c"}},
		{line: 10, command: "e # exits 2", shown: []string{"f (pid 1)", "...", "g ..."}},
	}))
	g.Expect(steps[2].exitCode()).To(Equal(2))
	g.Expect(missing(steps[2].shown, "first\nf  (pid 22)\ng and more")).To(BeEmpty())
	g.Expect(missing(steps[2].shown, "g and more\nf (pid 22)")).To(Equal("g ..."))
	g.Expect(missing(steps[2].shown, "f (pid 22) and more\ng h")).To(Equal("f (pid 1)"))
	for _, name := range walkThroughs {
		g.Expect(stepsOf(read(t, inCheckout(t, name)))).To(ContainElement(Satisfy(func(s step) bool {
			return s.command != "" && len(s.shown) > 0
		})), name)
	}
}
