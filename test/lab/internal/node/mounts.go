//go:build linux

package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cgroup"
)

const bootIDSysctl = "kernel/random/boot_id"

// kubeletSysctls are machine-wide settings that kubelet insists on. A node is shown these values in plain files.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// mountRoot assembles the node's file systems, and leaves their top as the working directory.
// Paths are relative to it throughout, which also keeps commas and colons out of the overlay's options.
func mountRoot(config bootConfig) error {
	// This comes first: where mounts are shared, as under systemd, the rest would appear on the machine.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := os.Chdir(config.Disk); err != nil {
		return err
	}
	if err := mount("overlay", "root", "overlay", 0, "lowerdir=/,upperdir=upper,workdir=work"); err != nil {
		return fmt.Errorf("%w (the state directory must be on a file system such as ext4 or XFS)", err)
	}
	if err := os.Chdir("root"); err != nil {
		return err
	}
	return inOrder(
		// containerd's snapshots are overlays, whose upper layer cannot itself be on one.
		func() error { return mount(filepath.Join(config.Disk, "var"), "var", "", unix.MS_BIND, "") },
		func() error { return bindReadOnly(config.Programs, "."+programsMount) },
		func() error { return mountNew("tmpfs", "run", "mode=755") },
		func() error { return os.Mkdir("run/lock", 0o755) },
		func() error { return mountNew("tmpfs", "tmp", "") },
		func() error { return mountNew("proc", "proc", "") },
		func() error { return mountNew("sysfs", "sys", "") },
		func() error { return makeReadOnly("sys") },
		func() error { return mountCgroups(config.Cgroups) },
		mountDevices,
		shieldSysctls,
	)
}

// mountCgroups mounts each of the machine's hierarchies again, now rooted at the node's cgroup.
func mountCgroups(hierarchies []cgroup.Hierarchy) error {
	top := "." + cgroup.MountPoint
	if hierarchies[0].Mount == cgroup.MountPoint {
		return mountNew("cgroup2", top, "")
	}
	if err := mountNew("tmpfs", top, "mode=755"); err != nil {
		return err
	}
	for _, h := range hierarchies {
		kind, options := "cgroup", h.Controllers
		if h.V2() {
			kind = "cgroup2"
		} else if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := mountNew(kind, "."+h.Mount, options); err != nil {
			return err
		}
		// Controllers that share a hierarchy, such as cpu,cpuacct, are also expected under their own names.
		if shared := strings.Split(h.Controllers, ","); len(shared) > 1 {
			for _, controller := range shared {
				if err := os.Symlink(h.Controllers, filepath.Join(top, controller)); err != nil {
					return err
				}
			}
		}
	}
	// This leaves systemd nowhere to mount further controllers, which would create hierarchies on the machine.
	return makeReadOnly(top)
}

// mountDevices makes a /dev without the machine's disks, because a privileged pod gets every device of its node.
func mountDevices() error {
	if err := mountNew("tmpfs", "dev", "mode=755"); err != nil {
		return err
	}
	errs := []error{
		mountNew("devpts", "dev/pts", "newinstance,ptmxmode=666"),
		mountNew("tmpfs", "dev/shm", ""),
	}
	null := unix.Mkdev(1, 3)
	for name, device := range map[string]uint64{
		"null": null, "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
		// kubelet does not start without a kernel log. With this one it sees no OOM events.
		"kmsg": null,
	} {
		if err := unix.Mknod("dev/"+name, unix.S_IFCHR, int(device)); err != nil {
			return fmt.Errorf("creating /dev/%s: %w", name, err)
		}
		errs = append(errs, os.Chmod("dev/"+name, 0o666))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		errs = append(errs, os.Symlink(target, "dev/"+name))
	}
	return errors.Join(errs...)
}

// shieldSysctls makes the machine-wide settings read-only, and gives the node a boot ID that a reboot changes.
func shieldSysctls() error {
	for _, dir := range []string{"proc/sys/vm", "proc/sys/kernel", "proc/sys/fs"} {
		if err := bindReadOnly(dir, dir); err != nil {
			return err
		}
	}
	if err := os.Mkdir("run/masks", 0o755); err != nil {
		return err
	}
	for name, value := range kubeletSysctls {
		if err := mask(name, value+"\n"); err != nil {
			return err
		}
	}
	bootID, err := os.ReadFile("proc/sys/kernel/random/uuid")
	if err != nil {
		return err
	}
	return mask(bootIDSysctl, string(bootID))
}

func mask(sysctl, value string) error {
	file := filepath.Join("run/masks", filepath.Base(sysctl))
	if err := os.WriteFile(file, []byte(value), 0o644); err != nil {
		return err
	}
	return mount(file, filepath.Join("proc/sys", sysctl), "", unix.MS_BIND, "")
}

func mountNew(kind, target, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return mount(kind, target, kind, 0, options)
}

func bindReadOnly(source, target string) error {
	if err := mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return makeReadOnly(target)
}

// makeReadOnly changes one mount, and not the file system, which the machine may share.
func makeReadOnly(target string) error {
	return mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %q on %s: %w", source, target, err)
	}
	return nil
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
