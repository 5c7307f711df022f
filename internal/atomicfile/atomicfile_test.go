package atomicfile_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantOneEntry(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("got %v, %v, want no temporary file beside the target", entries, err)
	}
}

func TestWriteMakesDirectoriesAndSetsTheMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "rules.nft")
	must(t, atomicfile.Write(path, []byte("new"), 0o640))

	content, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if string(content) != "new" || info.Mode() != 0o640 {
		t.Errorf("got %q with mode %v", content, info.Mode())
	}
	wantOneEntry(t, filepath.Dir(path))
}

func TestAReaderKeepsTheOldContentWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.nft")
	must(t, os.WriteFile(path, []byte("old and longer"), 0o600))
	reader, err := os.Open(path)
	must(t, err)
	defer reader.Close()

	must(t, atomicfile.Write(path, []byte("new"), 0o600))
	old, err := io.ReadAll(reader)
	must(t, err)
	now, err := os.ReadFile(path)
	must(t, err)
	if string(old) != "old and longer" || string(now) != "new" {
		t.Errorf("the reader has %q and the path %q", old, now)
	}
}

func TestAFailureNamesThePathAndLeavesNothing(t *testing.T) {
	for name, target := range map[string]string{"a directory": "taken", "under a file": "taken/file/rules.nft"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, atomicfile.Write(filepath.Join(dir, "taken", "file"), nil, 0o600))
			path := filepath.Join(dir, target)
			if err := atomicfile.Write(path, nil, 0o600); err == nil || !strings.HasPrefix(err.Error(), "writing "+path) {
				t.Errorf("got %v", err)
			}
			wantOneEntry(t, dir)
		})
	}
}
