//go:build linux

// Package node runs systemd in a set of namespaces, as a stand-in for a machine.
package node

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/network"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

const bootTimeout = time.Minute

// withoutMachineCapabilities runs the rest of a command line without the capabilities that act on the whole machine.
// Privileged pods therefore lack them too.
var withoutMachineCapabilities = []string{
	"setpriv", "--bounding-set", "-sys_module,-sys_time,-sys_boot,-audit_control,-syslog",
}

// Node is one machine of the lab.
type Node struct {
	sandbox.Sandbox
	Host   network.Host
	Switch network.Switch
	// Programs is the cache's directory of programs.
	Programs string
}

// Boot starts the node from its disk and returns when containerd is ready.
func (n Node) Boot(ctx context.Context) error {
	err := sandbox.Start(ctx, n.Sandbox, sandbox.Launch[bootConfig]{
		Role: InitRole,
		Namespaces: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC |
			syscall.CLONE_NEWPID,
		Config:  bootConfig{Name: n.Name, Disk: n.Dir, Programs: n.Programs, Cgroups: n.Cgroups.Hierarchies},
		Prepare: func(pid int) error { return n.Switch.Plug(ctx, n.Host, pid) },
	})
	if err != nil {
		return err
	}
	return poll.Until(ctx, bootTimeout, func(ctx context.Context) error {
		if _, err := n.PID(); err != nil {
			return poll.Fatal(fmt.Errorf("systemd on %s ended; see its console.log", n.Name))
		}
		_, err := n.Run(ctx, "systemctl", "is-active", "containerd")
		return err
	})
}

// BootID returns the identifier that kubelet reports for the present boot.
func (n Node) BootID() (string, error) {
	id, err := n.Read("proc/sys/" + bootIDSysctl)
	return strings.TrimSpace(string(id)), err
}

// Import loads image archives into containerd.
func (n Node) Import(ctx context.Context, archives ...string) error {
	for _, archive := range archives {
		if err := n.importArchive(ctx, archive); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) importArchive(ctx context.Context, archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	cmd, err := n.command(ctx, "ctr", "--namespace", "k8s.io", "images", "import", "-")
	if err != nil {
		return err
	}
	cmd.Stdin = file
	_, err = command.Logged(cmd, fmt.Sprintf("%s: importing %s", n.Name, archive), io.Discard)
	return err
}

// Run runs a program on the node and returns its standard output.
func (n Node) Run(ctx context.Context, args ...string) ([]byte, error) {
	return n.run(ctx, io.Discard, args)
}

// RunLogged runs a program on the node, and appends its output to the node's log of that name.
func (n Node) RunLogged(ctx context.Context, name string, args ...string) error {
	log, err := n.OpenLog(name)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	_, err = n.run(ctx, log, args)
	return err
}

// Exec replaces this process with a program on the node.
func (n Node) Exec(args []string) error {
	in := entry(args)
	if term, ok := os.LookupEnv("TERM"); ok {
		in.Env = append(in.Env, "TERM="+term)
	}
	return n.Sandbox.Exec(in)
}

func (n Node) run(ctx context.Context, log io.Writer, args []string) ([]byte, error) {
	cmd, err := n.command(ctx, args...)
	if err != nil {
		return nil, err
	}
	return command.Logged(cmd, n.Name+": "+strings.Join(args, " "), log)
}

func (n Node) command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	return n.Command(ctx, entry(args))
}

func entry(args []string) sandbox.Entry {
	return sandbox.Entry{
		Flags: []string{"--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd"},
		// Nothing of the caller's environment gets in: kubeadm would copy proxy variables into the static pods.
		Env: []string{"PATH=" + system.Path, "HOME=/root"},
		// nsenter forks and passes no signal on, so the program has to be told when nsenter is killed.
		Args: slices.Concat(withoutMachineCapabilities, []string{"--pdeathsig", "KILL", "--"}, args),
	}
}
