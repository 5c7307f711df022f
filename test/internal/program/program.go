// Package program builds the project's programs for tests, and runs them as a user would.
package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const commands = "github.com/commatrix-tests/commatrix-tests/cmd/"

var (
	dir      string
	building sync.Mutex
)

// Main runs a package's tests with a directory for the programs. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if dir, err = os.MkdirTemp("", "commatrix-programs-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	m.Run()
}

// Build returns the path of a program in cmd, which it builds on first use. All go into one directory.
func Build(t testing.TB, name string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		Run(t, Command([]string{"CGO_ENABLED=0"}, "go", "build", "-ldflags=-s -w", "-o", path, commands+name)).Must(t)
	}
	return path
}

// Command returns a command with env added to the environment. It can still be run while a test cleans up.
func Command(env []string, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), path, args...)
	cmd.Env = append(os.Environ(), env...)
	// Run fails if anything that the program left behind still holds its output open.
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// Result is how a program ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	return Start(t, cmd)()
}

// Start starts a command, and returns the function that waits for it.
func Start(t testing.TB, cmd *exec.Cmd) (wait func() Result) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: %v", cmd.Args, err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() Result {
		t.Helper()
		err := cmd.Wait()
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
			t.Fatalf("%v: %v", cmd.Args, err)
		}
		return Result{cmd.Args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Must ends the test unless the program succeeded.
func (r Result) Must(t testing.TB) Result {
	t.Helper()
	if r.Code != 0 {
		t.Fatal(r)
	}
	return r
}

// Expect checks the exit code, and that standard error has each of the texts.
func (r Result) Expect(t testing.TB, code int, texts ...string) {
	t.Helper()
	good := r.Code == code
	for _, text := range texts {
		good = good && strings.Contains(r.Stderr, text)
	}
	if !good {
		t.Errorf("%s\nwant exit %d and %q", r, code, texts)
	}
}

// LogOnFailure shows the result if the test fails.
func (r Result) LogOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r)
		}
	})
}

func (r Result) String() string {
	return fmt.Sprintf("%q: exit %d\n%s%s", r.Args, r.Code, r.Stderr, r.Stdout)
}
