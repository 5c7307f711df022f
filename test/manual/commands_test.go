//go:build linux

package manual

import (
	"bufio"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.follow(t, func(*testing.T) {})
	if r.counts[runs] == 0 {
		t.Error("no command was run")
	}
}

// reader types the manual's commands.
type reader struct {
	machine
	fixtures
	counts map[class]int
	// onLab runs a command that needs nodes, if there are any.
	onLab func(*testing.T, command, class) string
}

func newReader(t *testing.T) *reader {
	t.Helper()
	m := newMachine(t)
	return &reader{machine: m, fixtures: newFixtures(t, m), counts: map[class]int{}}
}

// follow gives each page a shell and a directory of its own.
func (r *reader) follow(t *testing.T, afterPage func(*testing.T)) {
	for _, name := range pages(t) {
		t.Run(name, func(t *testing.T) {
			defer afterPage(t)
			script, err := scriptOf(read(t, inCheckout(t, name)))
			must(t, err)
			if complaints := r.interpret(t, name, script, func(c command) string { return r.do(t, c) }); complaints != "" {
				t.Error(complaints)
			}
		})
	}
	t.Log("commands:", r.counts)
}

func (r *reader) do(t *testing.T, c command) (output string) {
	class := classOf(c)
	r.counts[class]++
	t.Logf("%s: %s", c.at(), class)
	expectCheckoutHas(t, c)
	switch {
	case class == "":
		t.Errorf("%s: it fits no class of classes_test.go", c.at())
	case class == runs && strings.HasPrefix(c.String(), "oc-commatrix serve"):
		r.expectServes(t, c)
	case class == runs:
		return expectEndsWell(t, c, r.start(t, c, r.kubeconfig))
	case r.onLab != nil && (class == needsNodes || class == onNode):
		return r.onLab(t, c, class)
	case class == needsNodes || class == needsMore:
		if result := r.start(t, c, os.DevNull); !lacksCluster.MatchString(result.Stderr + result.Stdout) {
			t.Errorf("%s: it did not get as far as the cluster: %s", c.at(), result)
		}
	case class == parses:
		r.expectParses(t, c)
	case class == builds:
		r.expectBuilds(t, c)
	}
	return standInOutput(c)
}

var lacksCluster = regexp.MustCompile(`names no cluster|the kubeconfig cannot be used`)

// start runs a command as it is written, on the files that it names.
func (r *reader) start(t *testing.T, c command, kubeconfig string, more ...string) program.Result {
	t.Helper()
	words := slices.Concat(c.words, more)
	if words[0] == "sudo" {
		words = words[1:]
	}
	cmd := r.Command(c.dir, r.env(kubeconfig), words...)
	if input := r.provide(t, c); input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return program.Run(t, cmd)
}

func expectEndsWell(t *testing.T, c command, result program.Result) (output string) {
	t.Helper()
	if result.Code != 0 && (result.Code != 1 || !reportsFindings.MatchString(c.String())) {
		t.Errorf("%s: exit %d\n%s%s", c.at(), result.Code, result.Stderr, result.Stdout)
	}
	return result.Stdout
}

// expectServes interrupts a server once it has said where it is.
func (r *reader) expectServes(t *testing.T, c command) {
	t.Helper()
	r.provide(t, c)
	cmd := r.Command(c.dir, r.env(r.kubeconfig), c.direct()...)
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	var said []string
	serves := false
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if said = append(said, lines.Text()); !serves && strings.Contains(lines.Text(), "http://") {
			serves = cmd.Process.Signal(os.Interrupt) == nil
		}
	}
	if err := cmd.Wait(); err != nil || !serves {
		t.Errorf("%s: it did not serve until it was interrupted: %v\n%s", c.at(), err, strings.Join(said, "\n"))
	}
}

func (r *reader) expectBuilds(t *testing.T, c command) {
	t.Helper()
	words := c.direct()
	check := []string{"go", "help", words[1]}
	if words[0] == "make" {
		check = append([]string{"make", "--dry-run", "--directory", inCheckout(t, ".")}, words[1:]...)
	}
	if result := r.run(t, check...); result.Code != 0 {
		t.Errorf("%s: %s", c.at(), result.Stderr)
	}
}

var checkoutPath = regexp.MustCompile(
	`^(?:\./)?((?:ci|cmd|docs|docs-matrices|internal|manifests|pkg|test)/.*?)(?:\.\.\.)?$`)

func expectCheckoutHas(t *testing.T, c command) {
	t.Helper()
	for _, word := range c.words {
		if match := checkoutPath.FindStringSubmatch(word); match != nil {
			if _, err := os.Stat(inCheckout(t, match[1])); err != nil {
				t.Errorf("%s: %v", c.at(), err)
			}
		}
	}
}
