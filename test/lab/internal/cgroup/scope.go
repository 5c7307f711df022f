//go:build linux

package cgroup

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

const (
	scopeSlice   = "system.slice"
	scopeTimeout = 30 * time.Second
	// holderGroup has the process that keeps the scope alive while nothing else is in it.
	holderGroup = "holder"
)

// scopeTree places the tree in a delegated scope. systemd is the only writer of a v2 hierarchy that it manages: asked
// for such a scope, it enables the controllers on the way there, and takes that back when the scope is empty.
func scopeTree(root, name string) Tree {
	scope := name + ".scope"
	return Tree{Scope: scope, Hierarchies: []Hierarchy{{Mount: root, Path: filepath.Join("/", scopeSlice, scope)}}}
}

func (t Tree) startScope(ctx context.Context) error {
	// A file, not a pipe: the holder outlives this process.
	stderr, err := os.CreateTemp("", "commatrix-lab-scope-")
	if err != nil {
		return err
	}
	defer func() { _, _ = stderr.Close(), os.Remove(stderr.Name()) }()

	cmd := exec.CommandContext(context.WithoutCancel(ctx), "systemd-run", "--quiet", "--scope", "--collect",
		"--unit="+t.Scope, "--slice="+scopeSlice, "--property=Delegate=yes", "--property=TasksMax=infinity",
		"sleep", "infinity")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", stderr, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	pid := cmd.Process.Pid
	err = poll.Until(ctx, scopeTimeout, func(context.Context) error {
		select {
		case err := <-ended:
			message, _ := os.ReadFile(stderr.Name())
			return poll.Fatal(fmt.Errorf("systemd-run: %w: %s", err, message))
		default:
		}
		// systemd-run becomes sleep only when systemd has finished setting the scope up.
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		if string(name) != "sleep\n" || !t.Holds("", pid) {
			return fmt.Errorf("systemd has not started %s", t.Scope)
		}
		return nil
	})
	if err != nil {
		_ = cmd.Process.Kill() // It may have ended already.
		return err
	}
	// Controllers can be handed down only by a cgroup that has no process of its own.
	if err := t.Add(holderGroup); err != nil {
		return err
	}
	return Join(t.Entrances(holderGroup), pid)
}
