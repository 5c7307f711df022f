//go:build linux

// Package sandbox starts processes that hold namespaces open after the command that started them has ended, and runs
// programs inside those namespaces. Nothing is mounted on the machine, so the namespaces end with their processes.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cgroup"
)

// self is this program, even if its file has been replaced or removed.
const self = "/proc/self/exe"

// The descriptors that a first process inherits.
const (
	reportFD = 3
	// PassedFD is where the first process finds Launch.Pass.
	PassedFD = 4
)

// Sandbox is a set of namespaces, the cgroup of its processes and a directory for its files.
type Sandbox struct {
	Name    string
	Dir     string
	Cgroups cgroup.Tree
}

// Launch describes the first process of a sandbox, which is this program again.
type Launch[T any] struct {
	// Role is the process's argv[0], by which the program knows to call Serve.
	Role       string
	Namespaces uintptr
	Config     T
	// Pass is an optional file for the process to inherit.
	Pass *os.File
	// Prepare, if set, runs once the namespaces exist and before the process does anything in them.
	Prepare func(pid int) error
}

// Start launches the first process and returns when that has called ready or executed another program.
// After an error the caller must Stop the sandbox.
func Start[T any](ctx context.Context, s Sandbox, launch Launch[T]) error {
	if err := s.Cgroups.Add(s.Name); err != nil {
		return err
	}
	console, err := s.OpenLog("console")
	if err != nil {
		return err
	}
	defer func() { _ = console.Close() }()
	report, reportWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _, _ = report.Close(), reportWriter.Close() }()

	cmd := exec.CommandContext(context.WithoutCancel(ctx), self)
	cmd.Args, cmd.Env, cmd.Dir = []string{launch.Role}, []string{}, "/"
	cmd.Stdout, cmd.Stderr = console, console
	cmd.ExtraFiles = []*os.File{reportWriter, launch.Pass}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: launch.Namespaces}
	// The process waits for its configuration. Should this one die before sending it, that one ends too.
	config, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating the namespaces of %s: %w", s.Name, err)
	}
	go func() { _ = cmd.Wait() }() // Only to reap it.
	defer func() { _ = config.Close() }()
	_ = reportWriter.Close()

	pid := cmd.Process.Pid
	if err := cgroup.Join(s.Cgroups.Entrances(s.Name), pid); err != nil {
		return err
	}
	if launch.Prepare != nil {
		if err := launch.Prepare(pid); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(config).Encode(launch.Config); err != nil {
		return fmt.Errorf("configuring %s: %w", s.Name, err)
	}
	failure, err := io.ReadAll(report)
	if err != nil {
		return err
	}
	if len(failure) > 0 {
		return fmt.Errorf("starting %s: %s", s.Name, failure)
	}
	// Only now can others enter: until now the process still had the machine's root directory.
	return os.WriteFile(s.pidFile(), []byte(strconv.Itoa(pid)), 0o600)
}

// Serve is the first process's side of Start. An error from before ready is called becomes Start's error.
func Serve[T any](run func(config T, ready func()) error) error {
	syscall.CloseOnExec(reportFD)
	report := os.NewFile(reportFD, "report")
	var config T
	err := json.NewDecoder(os.Stdin).Decode(&config)
	if err == nil {
		err = run(config, func() { _ = report.Close() })
	}
	if err != nil {
		_, _ = report.WriteString(err.Error()) // After ready nobody listens, and the console gets the error.
	}
	return err
}

// PID returns the first process, or an error if the sandbox is not running.
func (s Sandbox) PID() (int, error) {
	text, err := os.ReadFile(s.pidFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil || !s.Cgroups.Holds(s.Name, pid) {
		return 0, fmt.Errorf("%s is not running", s.Name)
	}
	return pid, nil
}

// Stop kills every process of the sandbox and removes its cgroups. Its files stay.
func (s Sandbox) Stop(ctx context.Context) error {
	if err := s.Cgroups.Remove(ctx, s.Name); err != nil {
		return err
	}
	return os.RemoveAll(s.pidFile())
}

// LogDir holds what was printed in the sandbox. It has no credentials.
func (s Sandbox) LogDir() string { return filepath.Join(s.Dir, "var", "log") }

// OpenLog opens the log of that name for appending.
func (s Sandbox) OpenLog(name string) (*os.File, error) {
	if err := os.MkdirAll(s.LogDir(), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(s.LogDir(), name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

func (s Sandbox) pidFile() string { return filepath.Join(s.Dir, "pid") }
