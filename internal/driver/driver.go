//go:build unix

// Package driver runs the user's e2e and upgrade commands.
package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// grace is how long an interrupted command gets to clean up. The rules are removed only after it has ended.
	grace = 20 * time.Second
	// pipeGrace is how long a process that the command left in the background may keep its output open.
	pipeGrace = 2 * time.Second
	tailBytes = 4096
	tailLines = 15
)

// Run runs a command with sh, and streams its output. When ctx ends, the command and all that it started get SIGINT,
// and SIGKILL a little later. The error of a command that failed holds the end of its output.
func Run(ctx context.Context, command string, env []string, output io.Writer) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var end tail
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", command)
	cmd.Env, cmd.WaitDelay = env, pipeGrace
	cmd.Stdout = io.MultiWriter(&end, output)
	cmd.Stderr = cmd.Stdout
	// In a process group of its own, because sh does not pass signals on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	select {
	case <-ctx.Done():
		interrupt(cmd.Process.Pid)
		<-ended
		return fmt.Errorf("it was stopped: %w", context.Cause(ctx))
	case err := <-ended:
		if err == nil || errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		return fmt.Errorf("%w%s", err, end.String())
	}
}

func interrupt(group int) {
	_ = syscall.Kill(-group, syscall.SIGINT)
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if syscall.Kill(-group, 0) != nil {
			return
		}
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.TrimSpace(string(t.text))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "; its output ends:\n  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
}
