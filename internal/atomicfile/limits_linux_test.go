package atomicfile_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

func TestTheUmaskHolds(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path := filepath.Join(t.TempDir(), "rules.nft")
	must(t, atomicfile.Write(path, nil, 0o644))
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("got the mode %v", info.Mode())
	}
}

func TestAFullDiskLeavesTheOldSetWhole(t *testing.T) {
	prereq.Root(t, "mounts a small file system")
	dir := t.TempDir()
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"))
	defer func() { must(t, syscall.Unmount(dir, 0)) }()
	old, next := map[string]atomicfile.Content{}, map[string]atomicfile.Content{}
	for _, name := range []string{"a", "b", "c"} {
		path := filepath.Join(dir, name)
		old[path], next[path] = atomicfile.Bytes([]byte("old")), atomicfile.Bytes(make([]byte, 100<<10))
	}
	must(t, atomicfile.WriteAll(old, 0o644))
	if err := atomicfile.WriteAll(next, 0o644); err == nil {
		t.Fatal("the disk took it all")
	}
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		if content, _ := os.ReadFile(filepath.Join(dir, entry.Name())); string(content) != "old" || len(entries) != 3 {
			t.Errorf("%s, one of %d files, has %d bytes", entry.Name(), len(entries), len(content))
		}
	}
}
