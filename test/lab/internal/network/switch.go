//go:build linux

package network

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/render"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

// SwitchRole is the argv[0] with which the program must call ServeSwitch.
const SwitchRole = "commatrix-lab-switch"

var (
	//go:embed switch.ip.tmpl
	switchText     string
	switchTemplate = render.Must[Plan]("the switch's links", switchText)

	//go:embed aws.nft.tmpl
	awsText     string
	awsTemplate = render.Must[Plan]("the AWS filter", awsText)
)

// Switch is the outer namespace. The relay's process holds it open.
type Switch struct {
	sandbox.Sandbox
	Plan Plan
}

// Start creates the switch, and hands it a listener of the machine's to relay to the API server.
// A socket stays in the namespace where it was made, so one process can accept outside and dial inside.
func (s Switch) Start(ctx context.Context, listener *net.TCPListener) error {
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	err = sandbox.Start(ctx, s.Sandbox, sandbox.Launch[string]{
		Role: SwitchRole, Namespaces: syscall.CLONE_NEWNET, Config: s.Plan.APIServer(), Pass: socket,
	})
	if err != nil {
		return err
	}
	// A new namespace inherits forwarding from the machine. The bridge settings exist only with br_netfilter.
	err = s.run(ctx, nil, "sysctl", "--ignore", "--write", "net.ipv4.ip_forward=0", "net.ipv6.conf.all.forwarding=0",
		"net.bridge.bridge-nf-call-iptables=0", "net.bridge.bridge-nf-call-ip6tables=0")
	if err != nil {
		return err
	}
	links, err := switchTemplate.Bytes(s.Plan)
	if err != nil {
		return err
	}
	return s.run(ctx, links, "ip", "-batch", "-")
}

// ServeSwitch is the process that Start launches.
func ServeSwitch(ctx context.Context) error {
	return sandbox.Serve(func(target string, ready func()) error {
		listener, err := net.FileListener(os.NewFile(sandbox.PassedFD, "listener"))
		if err != nil {
			return err
		}
		tcp, ok := listener.(*net.TCPListener)
		if !ok {
			return errors.New("the inherited socket is not a TCP listener")
		}
		ready()
		Relay(ctx, tcp, target)
		return nil
	})
}

// FilterLikeAWS puts a stateful copy of the AWS installer's security groups in front of every node.
func (s Switch) FilterLikeAWS(ctx context.Context) error {
	rules, err := awsTemplate.Bytes(s.Plan)
	if err != nil {
		return err
	}
	err = s.run(ctx, nil, "sysctl", "--write",
		"net.bridge.bridge-nf-call-iptables=1", "net.bridge.bridge-nf-call-ip6tables=1")
	if err != nil {
		return fmt.Errorf("the filter needs the kernel's br_netfilter (modprobe br_netfilter): %w", err)
	}
	return s.run(ctx, rules, "nft", "--file", "-")
}

// Plug gives the network namespace of pid an eth0 on the switch.
func (s Switch) Plug(ctx context.Context, host Host, pid int) error {
	// The kernel frees a dead namespace lazily, so the link of the node's last boot may or may not be there.
	// If it is and cannot be deleted, adding the new one fails.
	_ = s.run(ctx, nil, "ip", "link", "delete", "dev", host.Name)
	return s.run(ctx, nil, "ip", "link", "add", "name", host.Name, "master", "br0", "up", "type", "veth",
		"peer", "name", "eth0", "address", host.MAC(), "netns", strconv.Itoa(pid))
}

// Exec replaces this process with a program of the machine's that has the switch's network.
func (s Switch) Exec(args, env []string) error {
	return s.Sandbox.Exec(sandbox.Entry{Flags: []string{"--net"}, Env: env, Args: args})
}

func (s Switch) run(ctx context.Context, stdin []byte, args ...string) error {
	cmd, err := s.Command(ctx, sandbox.Entry{Flags: []string{"--net"}, Env: []string{"PATH=" + system.Path}, Args: args})
	if err != nil {
		return err
	}
	cmd.Stdin = bytes.NewReader(stdin)
	_, err = command.Logged(cmd, s.Name+": "+strings.Join(args, " "), io.Discard)
	return err
}
