//go:build linux

package lab_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cgroup"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// volatileSysctl matches the entries that are counters, or that the kernel tunes by itself.
var volatileSysctl = regexp.MustCompile(`(?m)^(fs\.(aio-nr|dentry-state|file-nr|inode-nr|inode-state|quota)|` +
	`kernel\.(ns_last_pid|perf_event_max_sample_rate|pty\.nr|random\.(uuid|entropy_avail))|` +
	`net\.netfilter\.nf_conntrack_count).*\n`)

// machineState is what a lab must never change.
type machineState struct {
	Mounts, Links, Routes, Firewall string
	Sysctls                         map[string]string
}

func snapshot(t *testing.T) machineState {
	t.Helper()
	run := func(program string, args ...string) string {
		path, err := system.Find(program)
		if err != nil {
			t.Fatal(err)
		}
		return output(t, path, args...)
	}
	// This comes first, because reading /proc/sys can set off an automount.
	sysctls := volatileSysctl.ReplaceAllString(run("sysctl", "--all"), "")
	state := machineState{
		Mounts:   read(t, "/proc/self/mountinfo"),
		Links:    run("ip", "-brief", "address"),
		Routes:   run("ip", "-4", "route", "show", "table", "all"),
		Firewall: run("nft", "--stateless", "list", "ruleset"),
		Sysctls:  map[string]string{},
	}
	for line := range strings.Lines(sysctls) {
		name, value, _ := strings.Cut(line, " = ")
		state.Sysctls[name] += value
	}
	return state
}

func (before machineState) expectUnchanged(t *testing.T) {
	t.Helper()
	after := snapshot(t)
	// The kernel loads modules on demand, and they bring settings of their own.
	for name := range after.Sysctls {
		if _, ok := before.Sysctls[name]; !ok {
			delete(after.Sysctls, name)
		}
	}
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("the machine changed (-before +after):\n%s", diff)
	}
}

// footprint is what one running lab has on the machine. Other tests may be running labs of their own.
type footprint struct {
	state, cgroupName string
	cgroups           []string
	// namespaces are held open, so that the kernel cannot give their numbers to somebody else's.
	namespaces []os.FileInfo
}

func footprintOf(t *testing.T, c program.Lab) footprint {
	t.Helper()
	var saved struct{ Cgroups cgroup.Tree }
	if err := json.Unmarshal([]byte(read(t, c.State, "commatrix-lab.json")), &saved); err != nil {
		t.Fatal(err)
	}
	f := footprint{state: c.State}
	for _, h := range saved.Cgroups.Hierarchies {
		f.cgroupName = filepath.Base(h.Path)
		f.cgroups = append(f.cgroups, filepath.Join(h.Mount, h.Path))
	}
	for name, kinds := range map[string][]string{"outer": {"net"}, "cp": {"net", "mnt", "uts", "ipc", "cgroup"}} {
		for _, kind := range kinds {
			file, err := os.Open(filepath.Join("/proc", read(t, c.State, name, "pid"), "ns", kind))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = file.Close() })
			info, err := file.Stat()
			if err != nil {
				t.Fatal(err)
			}
			f.namespaces = append(f.namespaces, info)
		}
	}
	if len(f.cgroups) == 0 || len(f.processes()) == 0 {
		t.Fatal("the test cannot see the running lab, so it could not see one that was left behind")
	}
	return f
}

// processes lists the live processes that are in the lab's cgroups or in any of its namespaces.
func (f footprint) processes() []string {
	var found []string
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		// Processes end while they are being looked at, and a zombie has no command line.
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		membership, _ := os.ReadFile(dir + "/cgroup")
		inside := strings.Contains(string(membership), f.cgroupName)
		links, _ := filepath.Glob(dir + "/ns/*")
		for _, link := range links {
			info, err := os.Stat(link)
			for _, namespace := range f.namespaces {
				inside = inside || err == nil && os.SameFile(info, namespace)
			}
		}
		if inside && len(cmdline) > 0 {
			found = append(found, dir+" "+string(cmdline))
		}
	}
	return found
}

// expectGone needs no check of namespaces beyond their processes: only a mount could hold one otherwise.
func (f footprint) expectGone(t *testing.T) {
	t.Helper()
	if left := f.processes(); len(left) > 0 {
		t.Errorf("processes are left: %q", left)
	}
	for _, path := range append(f.cgroups, f.state) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left (%v)", path, err)
		}
	}
}
