//go:build linux

package manual

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// command is one that bash was about to run, with its variables and patterns expanded.
type command struct {
	place, dir, input string
	words             []string
}

// direct returns the words without sudo, and with the plugin under its own name.
func (c command) direct() []string {
	words := slices.Clone(c.words)
	if len(words) > 1 && words[0] == "sudo" {
		words = words[1:]
	}
	switch client := words[0] == "oc" || words[0] == "kubectl"; {
	case client && len(words) > 1 && words[1] == "commatrix":
		words = words[1:]
		fallthrough
	case words[0] == "kubectl-commatrix":
		words[0] = "oc-commatrix"
	}
	return words
}

func (c command) String() string { return strings.Join(c.direct(), " ") }

func (c command) at() string { return c.place + ": " + strings.Join(c.words, " ") }

// variables is what the manual leaves its reader to set.
var variables = []string{"EDITOR=editor", "ID=clusterid:1", "IMAGE=registry.example/release:1", "NS=team"}

// interpret runs a script in real bash, which hands each command to do and takes its output from there. It returns
// the complaints of bash itself.
func (m machine) interpret(t *testing.T, name, script string, do func(command) string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(name))
	must(t, os.WriteFile(path, []byte(script), 0o600))
	listener := m.Listen(t, "127.0.0.1:0")
	_, port, _ := strings.Cut(listener.Addr().String(), ":")
	bash := m.Command(m.workDir(t), append(m.env(os.DevNull), variables...),
		"bash", inCheckout(t, "test/manual/testdata/shell.sh"), path, port)
	var complaints bytes.Buffer
	bash.Stderr = &complaints
	must(t, bash.Start())
	t.Cleanup(func() { _ = bash.Process.Kill() })
	ended := make(chan error, 1)
	go func() {
		ended <- bash.Wait()
		_ = listener.Close()
	}()
	for {
		conn, err := listener.Accept()
		if err != nil {
			break
		}
		func() {
			defer conn.Close()
			_, _ = io.WriteString(conn, do(readCommand(t, name, conn))) // the shell may not want it
		}()
	}
	if err := <-ended; err != nil {
		fmt.Fprintln(&complaints, err)
	}
	return complaints.String()
}

func readCommand(t *testing.T, name string, from io.Reader) command {
	t.Helper()
	in := bufio.NewReader(from)
	next := func() string {
		field, err := in.ReadString(0)
		must(t, err)
		return strings.TrimSuffix(field, "\x00")
	}
	c := command{place: name + ":" + next(), dir: next(), input: next()}
	count, err := strconv.Atoi(next())
	must(t, err)
	for range count {
		c.words = append(c.words, next())
	}
	return c
}

func TestTheShellHandsOverEveryCommand(t *testing.T) {
	var got []string
	complaints := newMachine(t).interpret(t, "page", `a="one two"
first "$a" | second >out
for word in $(third); do fourth "$word"; done
/bin/echo escaped >&2
X=1 ./script
kill -l`, func(c command) string {
		got = append(got, fmt.Sprintf("%s %q %q", c.place, c.words, c.input))
		return "out\n"
	})
	want := []string{
		`page:2 ["first" "one two"] ""`, `page:2 ["second"] "out\n"`, `page:3 ["third"] ""`, `page:3 ["fourth" "out"] ""`,
		`page:6 ["kill" "-l"] ""`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if strings.Count(complaints, "without a path") != 2 || strings.Contains(complaints, "escaped\n") {
		t.Errorf("a path was not refused: %s", complaints)
	}
}
