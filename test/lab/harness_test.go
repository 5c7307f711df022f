//go:build linux

package lab_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

func TestMain(m *testing.M) { program.Main(m) }

func output(t *testing.T, path string, args ...string) string {
	t.Helper()
	return program.Run(t, program.Command(nil, path, args...)).Must(t).Stdout
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755))
	if err != nil {
		t.Fatal(err)
	}
}
