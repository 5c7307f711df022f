//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/sandbox"
)

const journalTimeout = 10 * time.Second

func (l *Lab) logDir(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	return l.outsideState("--log-dir", dir)
}

// saveLogs copies each node's /var/log, with its journal added, to a directory of the node's name.
func (s state) saveLogs(ctx context.Context, dir string) error {
	errs := []error{copyLogs(s.outer().Sandbox, dir), copyLogs(s.operators(), dir)}
	for _, n := range s.cluster().Nodes {
		limited, cancel := context.WithTimeout(ctx, journalTimeout)
		// A node that is not running has no journal to give, and its other logs matter all the more.
		_ = n.RunLogged(limited, "journal", "journalctl", "--no-pager", "--output=short-precise")
		cancel()
		errs = append(errs, copyLogs(n.Sandbox, dir))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("saving the logs: %w", err)
	}
	return nil
}

func copyLogs(from sandbox.Sandbox, dir string) error {
	return fs.WalkDir(os.DirFS(from.LogDir()), ".", func(name string, entry fs.DirEntry, err error) error {
		// Links are left out: they name paths in the node, which on the machine are other files.
		if err == nil && entry.Type().IsRegular() {
			err = copyFile(filepath.Join(from.LogDir(), name), filepath.Join(dir, from.Name, name))
		}
		// The node may never have booted, and kubelet may be deleting a pod's logs.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
