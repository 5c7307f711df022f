package sockets

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/commatrix-tests/commatrix-tests/internal/prereq"
)

// runScript runs read.sh in a new network namespace, in which this process listens on each "network address".
func runScript(t *testing.T, host string, listeners ...string) (output string, err error) {
	t.Helper()
	prereq.Root(t, "reads sockets in a network namespace")
	prereq.Programs(t, "sh", "ss", "ip")
	inNamespace := func() (string, error) {
		runtime.LockOSThread() // for good, so that no other goroutine finds itself in the namespace
		if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
			return "", err
		}
		if err := exec.CommandContext(t.Context(), "ip", "link", "set", "lo", "up").Run(); err != nil {
			return "", err
		}
		var config net.ListenConfig
		for _, listener := range listeners {
			var socket interface{ Close() error }
			var err error
			if network, address, _ := strings.Cut(listener, " "); strings.HasPrefix(network, "tcp") {
				socket, err = config.Listen(t.Context(), network, address)
			} else {
				socket, err = config.ListenPacket(t.Context(), network, address)
			}
			if err != nil {
				return "", err
			}
			defer socket.Close()
		}
		text, err := exec.CommandContext(t.Context(), "sh", "-c", "host() { "+host+"; }\n"+script).Output()
		return string(text), err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		output, err = inNamespace()
	}()
	<-done
	return output, err
}

func TestScriptReadsRealSockets(t *testing.T) {
	output, err := runScript(t, `"$@"`,
		"tcp :7000", "tcp4 :7001", "tcp6 :7002", "tcp 127.0.0.1:7003", "udp :7000", "udp [::1]:7001")
	if err != nil {
		t.Fatal(err)
	}
	reading, err := parseOutput(output)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, output)
	}
	cgroups, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range reading.Sockets {
		where, _, _ := strings.Cut(s.String(), ",")
		got = append(got, where)
		if p := s.Holder(); p.PID != os.Getpid() || !strings.Contains(string(cgroups), ":"+p.Cgroup+"\n") {
			t.Errorf("%s is in the cgroup %q, want this process and one of:\n%s", s, p.Cgroup, cgroups)
		}
	}
	slices.Sort(got)
	want := []string{
		"tcp/7000 on *", "tcp/7001 on 0.0.0.0", "tcp/7002 on ::", "tcp/7003 on 127.0.0.1", "udp/7000 on *", "udp/7001 on ::1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestScriptNeverPassesForAnEmptyNode(t *testing.T) {
	cases := map[string]struct{ host, want string }{
		"no listener":      {`"$@"`, "cannot see the node"},
		"no ss":            {`return 127`, "exit status 127"},
		"ss fails for UDP": {`[ "$2" = -Hlnpt ] && echo 'LISTEN 0 1 *:22 *:*'`, "exit status 1"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			output, err := runScript(t, c.host)
			if err == nil {
				_, err = parseOutput(output)
			}
			if !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestScriptOutlivesAProcessThatHasEnded(t *testing.T) {
	const beyondAnyPID = "99999999"
	output, err := runScript(t, `echo 'LISTEN 0 1 *:22 *:* users:(("a,pid=../x,*",pid=`+beyondAnyPID+`,fd=3))'`)
	if err != nil {
		t.Fatal(err)
	}
	reading, err := parseOutput(output)
	if err != nil || reading.Sockets[0].Holder() != (Process{Name: "a,pid=../x,*", PID: 99999999}) {
		t.Errorf("got %v and %v, want the process without a cgroup", reading.Sockets, err)
	}
}
