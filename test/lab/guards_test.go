//go:build linux

package lab_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestWithNoLab(t *testing.T) {
	c := newCLI(t)
	c.mustFail(t, 1, "the lab is not up", "status")
	for _, args := range [][]string{{"kubeconfig"}, {"exec", "cp", "true"}, {"reboot", "cp"}, {"upgrade"}} {
		c.mustFail(t, 2, "the lab is not up", args...)
	}
	c.must(t, "down")
}

func TestBadArguments(t *testing.T) {
	c := newCLI(t)
	c.mustFail(t, 2, "--nodes: 2 is not one of [1 3]", "up", "--nodes", "2")
	c.mustFail(t, 2, `--version: "1.2"`, "setup", "--version", "1.2")
	c.mustFail(t, 2, `"helm" is not one of [kubectl oc]`, "tool", "helm")
	c.mustFail(t, 2, "needs a node and a command", "exec", "cp", "--")
	c.mustFail(t, 2, "which down deletes", "down", "--log-dir", filepath.Join(c.state, "logs"))
	c.mustFail(t, 2, "which down deletes", "up", "--cache-dir", c.state)
	c.mustFail(t, 2, "has a colon", "up", "--state-dir", c.state+":2")
	c.mustFail(t, 2, "--state-dir is empty", "down", "--state-dir", "")
}

func TestDownDeletesOnlyALab(t *testing.T) {
	for name, test := range map[string]struct{ stateFile, message string }{
		"no state file":   {"", "is not a lab's state"},
		"damaged":         {"{", "commatrix-lab.json: unexpected end"},
		"a copy of a lab": {`{"dir": "/elsewhere"}`, `belongs to a lab in "/elsewhere"`},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCLI(t)
			precious := filepath.Join(c.state, "thesis.txt")
			write(t, precious, "keep")
			if test.stateFile != "" {
				write(t, filepath.Join(c.state, "commatrix-lab.json"), test.stateFile)
			}
			c.mustFail(t, 2, test.message, "down")
			if got := read(t, precious); got != "keep" {
				t.Errorf("the file now holds %q", got)
			}
		})
	}
}

func TestDownRemovesOnlyALabsCgroups(t *testing.T) {
	c := newCLI(t)
	mount := t.TempDir()
	foreign := filepath.Join(mount, "system.slice")
	if err := os.Mkdir(foreign, 0o755); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(c.state, "commatrix-lab.json"),
		fmt.Sprintf(`{"dir": %q, "cgroups": {"hierarchies": [{"mount": %q, "path": "/system.slice"}]}}`, c.state, mount))
	c.mustFail(t, 2, "is not a lab's cgroup", "down")
	if _, err := os.Stat(foreign); err != nil {
		t.Error(err)
	}
}

func TestUpRefusesBeforeItChangesAnything(t *testing.T) {
	c := newLab(t)
	taken, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	c.mustFail(t, 2, "address already in use", "up", "--api-port", fmt.Sprint(taken.Addr().(*net.TCPAddr).Port))
	if _, err := os.Stat(c.state); err == nil {
		t.Error("a state directory was made")
	}

	occupied := t.TempDir()
	write(t, filepath.Join(occupied, "thesis.txt"), "keep")
	c.mustFail(t, 2, "is not a lab's state", "up", "--state-dir", occupied)
}
