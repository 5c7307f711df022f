package apiserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"
)

// startTimeout is generous, for a machine that is busy with other tests.
const startTimeout = 2 * time.Minute

type process struct {
	name, log string
	ended     chan struct{}
}

func start(t testing.TB, dir, path string, args ...string) process {
	t.Helper()
	name := filepath.Base(path)
	p := process{name: name, log: filepath.Join(dir, name+".log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	must(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	endWithParent(cmd)
	started := make(chan error)
	go func() {
		defer close(p.ended)
		// To the kernel the parent is this thread, so no goroutine that would end it may have it meanwhile.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // it is killed in the end, and await tells of an earlier exit
		}
	}()
	must(t, <-started)
	t.Cleanup(func() { <-p.ended })
	return p
}

func (p process) await(t testing.TB, ready func() error) {
	t.Helper()
	deadline := time.After(startTimeout)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-p.ended:
		case <-deadline:
		}
		log, _ := os.ReadFile(p.log)
		t.Fatalf("%s did not become ready: %v; its log ends:\n%s", p.name, err, log[max(len(log)-4096, 0):])
	}
}

// freePorts holds each port until it has all, so that they differ.
func freePorts(t testing.TB, count int) []string {
	t.Helper()
	var ports []string
	for range count {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}
