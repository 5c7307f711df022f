//go:build linux

package node

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/cgroup"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

// InitRole is the argv[0] with which the program must call ServeInit.
const InitRole = "commatrix-lab-init"

type bootConfig struct {
	Name     string
	Disk     string
	Programs string
	Cgroups  []cgroup.Hierarchy
}

// ServeInit is the process that Boot launches. It does what an initramfs would, and then becomes systemd.
func ServeInit() error {
	if os.Getpid() != 1 {
		return errors.New("not the first process of a node")
	}
	return sandbox.Serve(func(config bootConfig, _ func()) error {
		// A cgroup namespace belongs to a thread, and is rooted where the process is when it is made. This one has
		// been moved to the node's cgroups by now, so kubelet can make its usual /kubepods and see nothing above.
		runtime.LockOSThread()
		if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
			return fmt.Errorf("creating the cgroup namespace: %w", err)
		}
		if err := unix.Sethostname([]byte(config.Name)); err != nil {
			return fmt.Errorf("setting the host name: %w", err)
		}
		if err := mountRoot(config); err != nil {
			return err
		}
		if err := switchRoot(); err != nil {
			return err
		}
		setpriv, err := system.Find(withoutMachineCapabilities[0])
		if err != nil {
			return err
		}
		args := slices.Concat(withoutMachineCapabilities, []string{system.Systemd, "--log-target=journal"})
		// In a container, systemd leaves the clock and the like alone.
		return fmt.Errorf("starting systemd: %w", unix.Exec(setpriv, args, []string{"container=commatrix-lab"}))
	})
}

// switchRoot makes the working directory the root. After chroot instead, whoever entered the mount namespace would
// land in the machine's files.
func switchRoot() error {
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("switching the root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detaching the machine's root: %w", err)
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	// Volumes with mount propagation need shared mounts. These have no peers outside the node.
	return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}
