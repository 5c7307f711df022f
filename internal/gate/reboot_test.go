//go:build unix

package gate

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

func TestTheRebootCommandGetsTheNodesNameAsOneWord(t *testing.T) {
	const show = `printf '[%s]'`
	commands := map[string]struct{ command, want string }{
		"as the last word":       {show + " first", "[first][NODE]"},
		"after a final line end": {show + " first \n", "[first][NODE]"},
		"of the last command":    {show + " first && " + show, "[first][NODE]"},
		"where $1 is":            {show + ` "$1" last`, "[NODE][last]"},
		"where ${1} is":          {show + ` "core@${1}" last`, "[core@NODE][last]"},
		"where $@ is":            {show + ` "$@" last`, "[NODE][last]"},
	}
	nodes := []string{
		"worker-0.example.test", "two words", "it's", `"\`, "'; echo run; '", "$(echo run)", "`echo run`", "*", "-x",
		"line\necho run", "$1", "",
	}
	for name, c := range commands {
		t.Run(name, func(t *testing.T) {
			for _, node := range nodes {
				sh := exec.CommandContext(t.Context(), "sh", "-c", withArgument(c.command, node))
				sh.Dir = t.TempDir()
				got, err := sh.CombinedOutput()
				if want := strings.ReplaceAll(c.want, "NODE", node); err != nil || string(got) != want {
					t.Errorf("got %q and %v, want %q", got, err, want)
				}
			}
		})
	}
}

func TestMastersAreRebootedLast(t *testing.T) {
	var order string
	for _, group := range mastersLast([]derive.Group{
		{Name: "infra", Roles: []string{"infra", "worker"}}, {Name: "master", Roles: []string{"master", "worker"}},
		{Name: "worker", Roles: []string{"worker"}},
	}) {
		order += group.Name + " "
	}
	if order != "infra worker master " {
		t.Errorf("got %q", order)
	}
}
