//go:build linux

package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// layout makes a directory that looks like /sys/fs/cgroup.
func layout(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func expectPlan(t *testing.T, root, membership string, underSystemd bool, want Tree) {
	t.Helper()
	got, err := plan(root, membership, "lab", underSystemd)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPlanV1GoesBelowTheCaller(t *testing.T) {
	root := layout(t, map[string]string{
		"cpu,cpuacct/cgroup.procs": "", "memory/cgroup.procs": "", "memory/job/cgroup.procs": "",
		"systemd/cgroup.procs": "", "unified/cgroup.procs": "",
	})
	membership := "5:rdma:/\n4:memory:/job\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n0::/\n"
	expectPlan(t, root, membership, true, Tree{Hierarchies: []Hierarchy{
		{"memory", root + "/memory", "/job/lab"},
		{"cpu,cpuacct", root + "/cpu,cpuacct", "/lab"},
		{"name=systemd", root + "/systemd", "/lab"},
		{"", root + "/unified", "/lab"},
	}})
}

func TestPlanV2(t *testing.T) {
	v2 := func(top, slice string) string {
		return layout(t, map[string]string{
			"cgroup.controllers": "", "cgroup.procs": "", "cgroup.subtree_control": top,
			"user/cgroup.subtree_control": slice, "user/session/cgroup.subtree_control": "",
		})
	}
	const all, membership = "cpuset cpu io memory pids\n", "1:net_cls:/\n0::/user/session\n"

	t.Run("under systemd it asks for a scope", func(t *testing.T) {
		root := v2("memory pids", "memory pids")
		expectPlan(t, root, membership, true,
			Tree{Scope: "lab.scope", Hierarchies: []Hierarchy{{"", root, "/system.slice/lab.scope"}}})
	})
	t.Run("otherwise it takes the nearest ancestor with the controllers", func(t *testing.T) {
		root := v2(all, all)
		expectPlan(t, root, membership, false, Tree{Hierarchies: []Hierarchy{{"", root, "/user/lab"}}})
		root = v2(all, "memory pids")
		expectPlan(t, root, membership, false, Tree{Hierarchies: []Hierarchy{{"", root, "/lab"}}})
	})
	t.Run("with none it says what to enable", func(t *testing.T) {
		_, err := plan(v2("memory pids", ""), membership, "lab", false)
		if err == nil || !strings.Contains(err.Error(), `"+cpu +cpuset"`) {
			t.Errorf("got %v", err)
		}
	})
}

func TestPlanWithoutCgroups(t *testing.T) {
	if _, err := plan(t.TempDir(), "0::/\n", "lab", false); err == nil {
		t.Error("found a place where nothing is mounted")
	}
}
