//go:build linux

package lab_test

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

	"github.com/commatrix-tests/commatrix-tests/internal/prereq"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "commatrix-lab-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "commatrix-lab")
	out, err := exec.CommandContext(context.Background(), "go", "build", "-o", path, "../../cmd/commatrix-lab").
		CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building commatrix-lab: %w\n%s", err, out)
	}
	return path, nil
})

// cli runs the real program on a state directory of its own.
type cli struct {
	binary, state string
}

type result struct {
	stdout, stderr string
	code           int
}

func newCLI(t *testing.T) cli {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	// Too long for the address of a Unix socket, and awkward in mount options.
	return cli{binary, filepath.Join(t.TempDir(), "state, "+strings.Repeat("x", 110))}
}

// newLab is newCLI for tests that start nodes. The cache is warm, and the lab is taken down at the end.
func newLab(t *testing.T) cli {
	t.Helper()
	prereq.Lab(t)
	c := newCLI(t)
	c.must(t, "setup", "--version", "1.33.4")
	t.Cleanup(func() {
		args := []string{"down"}
		if t.Failed() {
			logs, err := os.MkdirTemp(os.Getenv("ARTIFACT_DIR"), "commatrix-lab-logs-")
			if err != nil {
				t.Error(err)
			}
			args = append(args, "--log-dir", logs)
		}
		if progress := c.must(t, args...).stderr; progress != "" {
			t.Log(progress)
		}
	})
	return c
}

func (c cli) command(t *testing.T, args ...string) *exec.Cmd {
	// The test's context has ended by the time that it cleans up.
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), c.binary, args...)
	cmd.Env = append(os.Environ(), "COMMATRIX_LAB_STATE="+c.state)
	// Run fails if anything that the program left behind still holds its output open.
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

func (c cli) run(t *testing.T, args ...string) result {
	t.Helper()
	return finish(t, c.command(t, args...))
}

func (c cli) must(t *testing.T, args ...string) result {
	t.Helper()
	got := c.run(t, args...)
	if got.code != 0 {
		t.Fatalf("%v: exit %d\n%s%s", args, got.code, got.stdout, got.stderr)
	}
	return got
}

func (c cli) mustFail(t *testing.T, code int, message string, args ...string) {
	t.Helper()
	if got := c.run(t, args...); got.code != code || !strings.Contains(got.stderr, message) {
		t.Errorf("%v: exit %d and\n%s\nwant exit %d and %q", args, got.code, got.stderr, code, message)
	}
}

func finish(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, ok := errors.AsType[*exec.ExitError](err); !ok {
			t.Fatalf("%v: %v", cmd.Args, err)
		}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	got := finish(t, exec.CommandContext(t.Context(), program, args...))
	if got.code != 0 {
		t.Fatalf("%s %v: exit %d\n%s", program, args, got.code, got.stderr)
	}
	return got.stdout
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
	if err != nil {
		t.Fatal(err)
	}
}
