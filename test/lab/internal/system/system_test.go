package system

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestDisplacedTellsUpgradesAndRemovalsFromNewPackages(t *testing.T) {
	plan := `Reading package lists...
Remv docker.io [20.10.24+dfsg1-1]
Inst libsystemd0 [252.38-1~deb12u1] (252.39-1~deb12u2 Debian:12.15/oldstable [amd64])
Inst nftables (1.0.6-2+deb12u2 Debian:12.15/oldstable [amd64]) []
Conf nftables (1.0.6-2+deb12u2 Debian:12.15/oldstable [amd64])
`
	if got, want := displaced(plan), []string{"docker.io", "libsystemd0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMissingNamesThePackagesOfAbsentPrograms(t *testing.T) {
	root := t.TempDir()
	for path, mode := range map[string]os.FileMode{
		"sbin/ip": 0o755, "usr/libexec/cni/ptp": 0o755, "usr/bin/socat": 0o644,
	} {
		path = filepath.Join(root, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, mode)); err != nil {
			t.Fatal(err)
		}
	}
	got := describe(missing(root, []Package{
		{"iproute2", []string{"ip", "ss"}}, {"cni", []string{"ptp"}}, {"socat", []string{"socat"}},
	}))
	if want := "iproute2 (ip, ss), socat (socat)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
