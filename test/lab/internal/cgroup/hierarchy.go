//go:build linux

package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MountPoint is where cgroups are mounted, on the machine and in a node.
const MountPoint = "/sys/fs/cgroup"

// neededControllers are those without which kubeadm and kubelet refuse a cgroup v2 node.
var neededControllers = []string{"cpu", "cpuset", "memory", "pids"}

// Hierarchy is one mounted cgroup file system, and a cgroup in it.
type Hierarchy struct {
	// Controllers is the v1 mount option, such as "cpu,cpuacct" or "name=systemd". It is empty for v2.
	Controllers string `json:"controllers,omitempty"`
	Mount       string `json:"mount"`
	// Path is the cgroup, relative to Mount.
	Path string `json:"path"`
}

// V2 reports whether this is the unified hierarchy, alone or beside v1 ones.
func (h Hierarchy) V2() bool { return h.Controllers == "" }

func (h Hierarchy) dir(group ...string) string {
	return filepath.Join(h.Mount, h.Path, filepath.Join(group...))
}

// parseMembership returns the cgroups that the text of /proc/PID/cgroup names, in the hierarchies that are mounted at
// their usual places under root.
func parseMembership(root, membership string) ([]Hierarchy, error) {
	onlyV2 := exists(filepath.Join(root, "cgroup.controllers"))
	var found []Hierarchy
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			return nil, fmt.Errorf("/proc/self/cgroup: malformed line %q", line)
		}
		h := Hierarchy{Controllers: fields[1], Path: fields[2]}
		switch {
		case onlyV2 && h.V2():
			h.Mount = root
		case h.V2():
			h.Mount = filepath.Join(root, "unified")
		default:
			h.Mount = filepath.Join(root, strings.TrimPrefix(h.Controllers, "name="))
		}
		if !exists(filepath.Join(h.Mount, "cgroup.procs")) {
			continue
		}
		if !exists(h.dir()) {
			// A container without a cgroup namespace has its own cgroup mounted as the top of the hierarchy.
			h.Path = "/"
		}
		found = append(found, h)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no cgroup hierarchy is mounted at %s", root)
	}
	return found, nil
}

// delegatingAncestor returns the nearest cgroup, from h upwards, that already hands the needed controllers to its
// children. In v2 a cgroup with processes cannot, so the caller's own is seldom the one.
func delegatingAncestor(h Hierarchy) (Hierarchy, error) {
	for {
		file := h.dir("cgroup.subtree_control")
		enabled, err := os.ReadFile(file)
		if err != nil {
			return h, err
		}
		missing := slices.DeleteFunc(slices.Clone(neededControllers), func(controller string) bool {
			return slices.Contains(strings.Fields(string(enabled)), controller)
		})
		if len(missing) == 0 {
			return h, nil
		}
		if h.Path == "/" {
			return h, fmt.Errorf("no cgroup offers the controllers that nodes need, and the lab leaves the "+
				"machine's settings alone: write \"+%s\" to %s", strings.Join(missing, " +"), file)
		}
		h.Path = filepath.Dir(h.Path)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
