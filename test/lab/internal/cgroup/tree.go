//go:build linux

// Package cgroup keeps every process of a lab in cgroups of its own, so that all of them can be found and ended.
package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

const removeTimeout = time.Minute

// Tree is a lab's cgroup in every hierarchy. Processes live in its groups, one level down.
// It is saved with the lab, because a later command may itself run in other cgroups.
type Tree struct {
	Hierarchies []Hierarchy `json:"hierarchies"`
	// Scope is the transient systemd unit that owns the cgroup, if there is one.
	Scope string `json:"scope,omitempty"`
}

// Plan decides where a tree of that name belongs, and changes nothing.
func Plan(name string) (Tree, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Tree{}, err
	}
	return plan(MountPoint, string(membership), name, exists("/run/systemd/system"))
}

func plan(root, membership, name string, underSystemd bool) (Tree, error) {
	own, err := parseMembership(root, membership)
	if err != nil {
		return Tree{}, err
	}
	if own[0].Mount == root {
		if underSystemd {
			return scopeTree(root, name), nil
		}
		if own[0], err = delegatingAncestor(own[0]); err != nil {
			return Tree{}, err
		}
	}
	for i := range own {
		own[i].Path = filepath.Join(own[i].Path, name)
	}
	return Tree{Hierarchies: own}, nil
}

// Create makes the tree.
func (t Tree) Create(ctx context.Context) error {
	if t.Scope != "" {
		if err := t.startScope(ctx); err != nil {
			return err
		}
	} else if err := t.Add(""); err != nil {
		return err
	}
	for _, h := range t.Hierarchies {
		if h.V2() {
			return delegateControllers(h.dir())
		}
	}
	return nil
}

// delegateControllers hands every controller that a v2 cgroup has to its children.
func delegateControllers(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for _, controller := range strings.Fields(string(available)) {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+controller), 0); err != nil {
			return fmt.Errorf("enabling the %s controller: %w", controller, err)
		}
	}
	return nil
}

// Add makes a group.
func (t Tree) Add(group string) error {
	for _, h := range t.Hierarchies {
		dir := h.dir(group)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return fmt.Errorf("creating a cgroup: %w", err)
		}
		if !slices.Contains(strings.Split(h.Controllers, ","), "cpuset") {
			continue
		}
		// A new v1 cpuset is empty, and takes no process until it has CPUs and memory nodes.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// Entrances returns, for each hierarchy, the cgroup that a process joins to become part of the group.
// Once a node's systemd has moved to init.scope and enabled controllers, v2 allows no process in the group itself.
func (t Tree) Entrances(group string) []string {
	var dirs []string
	for _, h := range t.Hierarchies {
		dir := h.dir(group, "init.scope")
		if !exists(dir) {
			dir = h.dir(group)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// Join moves a process into the given cgroups.
func Join(dirs []string, pid int) error {
	for _, dir := range dirs {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return fmt.Errorf("joining a cgroup: %w", err)
		}
	}
	return nil
}

// Holds reports whether pid is alive at the top of the group. That tells a recorded process from a stranger who has
// been given the same number since.
func (t Tree) Holds(group string, pid int) bool {
	return slices.ContainsFunc(t.Hierarchies, func(h Hierarchy) bool {
		return slices.Contains(members(h.dir(group)), pid) || slices.Contains(members(h.dir(group, "init.scope")), pid)
	})
}

// Remove kills every process in a group and removes it; the empty name stands for the whole tree. It is repeatable.
func (t Tree) Remove(ctx context.Context, group string) error {
	return poll.Until(ctx, removeTimeout, func(context.Context) error {
		var dirs []string
		for _, h := range t.Hierarchies {
			dirs = append(dirs, descendants(h.dir(group))...)
		}
		for _, dir := range dirs {
			for _, pid := range members(dir) {
				// A process that has just ended is no error, and one that stays keeps its cgroup busy.
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		for _, dir := range slices.Backward(dirs) {
			if err := syscall.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("removing cgroup %s with processes %v: %w", dir, members(dir), err)
			}
		}
		return nil
	})
}

// descendants lists dir and the cgroups below it, parents first. Cgroups may vanish on the way.
func descendants(dir string) []string {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	dirs := []string{dir}
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, descendants(filepath.Join(dir, entry.Name()))...)
		}
	}
	return dirs
}

// members lists the processes of one cgroup. One that is gone has none.
func members(dir string) []int {
	procs, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	var pids []int
	for _, field := range strings.Fields(string(procs)) {
		// A process of a foreign pid namespace is listed as 0, which kill(2) takes for the caller's process group.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}
