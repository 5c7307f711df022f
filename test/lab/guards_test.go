//go:build linux

package lab_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func TestWithNoLab(t *testing.T) {
	c := program.NewLab(t)
	c.Run(t, "status").Expect(t, 1, "the lab is not up")
	for _, args := range [][]string{{"kubeconfig"}, {"exec", "cp", "true"}, {"reboot", "cp"}, {"upgrade"}} {
		c.Run(t, args...).Expect(t, 2, "the lab is not up")
	}
	c.Run(t, "down").Must(t)
}

func TestBadArguments(t *testing.T) {
	c := program.NewLab(t)
	c.Run(t, "up", "--nodes", "2").Expect(t, 2, "--nodes: 2 is not one of [1 3]")
	c.Run(t, "setup", "--version", "1.2").Expect(t, 2, `--version: "1.2"`)
	c.Run(t, "tool", "helm").Expect(t, 2, `"helm" is not one of [kubectl oc]`)
	c.Run(t, "exec", "cp", "--").Expect(t, 2, "needs a node and a command")
	c.Run(t, "down", "--log-dir", filepath.Join(c.State, "logs")).Expect(t, 2, "which down deletes")
	c.Run(t, "up", "--cache-dir", c.State).Expect(t, 2, "which down deletes")
	c.Run(t, "up", "--state-dir", c.State+":2").Expect(t, 2, "has a colon")
	c.Run(t, "down", "--state-dir", "").Expect(t, 2, "--state-dir is empty")
}

func TestDownDeletesOnlyALab(t *testing.T) {
	for name, test := range map[string]struct{ stateFile, message string }{
		"no state file":   {"", "is not a lab's state"},
		"damaged":         {"{", "commatrix-lab.json: unexpected end"},
		"a copy of a lab": {`{"dir": "/elsewhere"}`, `belongs to a lab in "/elsewhere"`},
	} {
		t.Run(name, func(t *testing.T) {
			c := program.NewLab(t)
			precious := filepath.Join(c.State, "thesis.txt")
			write(t, precious, "keep")
			if test.stateFile != "" {
				write(t, filepath.Join(c.State, "commatrix-lab.json"), test.stateFile)
			}
			c.Run(t, "down").Expect(t, 2, test.message)
			if got := read(t, precious); got != "keep" {
				t.Errorf("the file now holds %q", got)
			}
		})
	}
}

func TestDownRemovesOnlyALabsCgroups(t *testing.T) {
	c := program.NewLab(t)
	mount := t.TempDir()
	foreign := filepath.Join(mount, "system.slice")
	if err := os.Mkdir(foreign, 0o755); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(c.State, "commatrix-lab.json"),
		fmt.Sprintf(`{"dir": %q, "cgroups": {"hierarchies": [{"mount": %q, "path": "/system.slice"}]}}`, c.State, mount))
	c.Run(t, "down").Expect(t, 2, "is not a lab's cgroup")
	if _, err := os.Stat(foreign); err != nil {
		t.Error(err)
	}
}

func TestUpRefusesBeforeItChangesAnything(t *testing.T) {
	c := program.NewLiveLab(t)
	taken, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	c.Run(t, "up", "--api-port", fmt.Sprint(taken.Addr().(*net.TCPAddr).Port)).Expect(t, 2, "address already in use")
	if _, err := os.Stat(c.State); err == nil {
		t.Error("a state directory was made")
	}

	occupied := t.TempDir()
	write(t, filepath.Join(occupied, "thesis.txt"), "keep")
	c.Run(t, "up", "--state-dir", occupied).Expect(t, 2, "is not a lab's state")
}
