//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cgroup"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

// EnterRole is the argv[0] with which the program must call Enter.
const EnterRole = "commatrix-lab-enter"

// outputGrace bounds the wait for output from the children of a command that has ended.
const outputGrace = 2 * time.Second

// Entry says how to run a program in a sandbox. It goes through nsenter, because a process with several threads, as
// every Go program is, cannot change its mount namespace.
type Entry struct {
	// Flags are nsenter's, and choose the namespaces.
	Flags []string
	Env   []string
	Args  []string
}

// Command prepares a child process that runs in the sandbox.
func (s Sandbox) Command(ctx context.Context, entry Entry) (*exec.Cmd, error) {
	args, err := s.enterArgs(entry)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Args[0], cmd.Env, cmd.WaitDelay = EnterRole, entry.Env, outputGrace
	return cmd, nil
}

// Exec replaces this process with one in the sandbox. It returns only on failure.
func (s Sandbox) Exec(entry Entry) error {
	args, err := s.enterArgs(entry)
	if err != nil {
		return err
	}
	return Enter(args, entry.Env)
}

func (s Sandbox) enterArgs(entry Entry) ([]string, error) {
	pid, err := s.PID()
	if err != nil {
		return nil, err
	}
	nsenter, err := system.Find("nsenter")
	if err != nil {
		return nil, err
	}
	return slices.Concat(s.Cgroups.Entrances(s.Name), []string{"--", nsenter, "--target", strconv.Itoa(pid)},
		entry.Flags, []string{"--"}, entry.Args), nil
}

// Enter takes "CGROUP... -- PROGRAM ARG...". It joins the cgroups, so that the program cannot outlive the sandbox,
// and then becomes the program.
func Enter(args, env []string) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 {
		return errors.New("no program to run")
	}
	if err := cgroup.Join(args[:split], os.Getpid()); err != nil {
		return err
	}
	program := args[split+1:]
	return fmt.Errorf("running %s: %w", program[0], syscall.Exec(program[0], program, env))
}
