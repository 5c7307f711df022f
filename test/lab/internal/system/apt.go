package system

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
)

func hasApt() bool {
	_, err := Find("apt-get")
	return err == nil
}

func aptGet(ctx context.Context, dir string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-q", "-o", "DPkg::Lock::Timeout=120"}, args...)...)
	cmd.Dir = dir
	// Ubuntu's needrestart hook would restart the machine's services after an installation.
	cmd.Env = append(os.Environ(), "PATH="+Path, "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1")
	return command.Output(cmd)
}

// aptUpdate refreshes the package lists, which on a new machine are empty or name files that are gone.
func aptUpdate(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return nil
	}
	_, err := aptGet(ctx, "/", "update")
	return err
}

func aptInstall(ctx context.Context, packages []string) error {
	if err := aptUpdate(ctx); err != nil {
		return err
	}
	install := slices.Concat([]string{"install", "--yes", "--no-install-recommends"}, packages)
	plan, err := aptGet(ctx, "/", slices.Concat(install, []string{"--simulate"})...)
	if err != nil {
		return err
	}
	if changed := displaced(string(plan)); len(changed) > 0 {
		return fmt.Errorf("installing would replace or remove %s; if that is fine, run: apt-get install %s",
			strings.Join(changed, ", "), strings.Join(packages, " "))
	}
	// An interrupted dpkg leaves the machine's package database in need of repair.
	_, err = aptGet(context.WithoutCancel(ctx), "/", slices.Concat(install, []string{"--no-remove"})...)
	return err
}

// displacement matches a simulated step on a package that is installed: its present version follows in brackets.
var displacement = regexp.MustCompile(`(?m)^(?:Inst|Remv|Purg) (\S+) \[`)

// displaced returns the installed packages that a simulated apt-get run would change.
func displaced(plan string) []string {
	var packages []string
	for _, match := range displacement.FindAllStringSubmatch(plan, -1) {
		packages = append(packages, match[1])
	}
	return packages
}

// aptUnpack extracts packages into root, running none of their scripts. apt checks them against the signed index.
func aptUnpack(ctx context.Context, root string, packages []string) error {
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	if err := aptUpdate(ctx); err != nil {
		return err
	}
	if _, err := aptGet(ctx, root, append([]string{"download"}, packages...)...); err != nil {
		return err
	}
	debs, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	for _, deb := range debs {
		cmd := exec.CommandContext(ctx, "dpkg-deb", "--extract", filepath.Join(root, deb.Name()), root)
		if _, err := command.Output(cmd); err != nil {
			return err
		}
	}
	return nil
}
