package fetch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
)

// Cache is a directory with one directory of programs for each release. Several processes may share it.
type Cache struct {
	Dir string
	// Announce is told of each entry that has to be fetched.
	Announce func(message string)
}

// Get returns the directory with a release's programs, fetching them if need be: through micromamba if that is on
// PATH, and else from the official downloads.
func (c Cache) Get(ctx context.Context, release Release) (string, error) {
	return c.Fill(release.Name, func(dir string) error {
		if micromamba, err := exec.LookPath("micromamba"); err == nil {
			return fromConda(ctx, micromamba, release, dir)
		}
		for _, download := range release.Downloads {
			if err := download.into(ctx, dir); err != nil {
				return err
			}
		}
		return nil
	})
}

// Fill returns the directory of an entry, calling fill to make it if it is missing. An entry appears whole or not at
// all.
func (c Cache) Fill(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(c.Dir, name)
	if isDir(dir) {
		return dir, nil
	}
	c.Announce("Fetching " + name)
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(c.Dir, ".partial-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := fill(partial); err != nil {
		return "", fmt.Errorf("fetching %s: %w", name, err)
	}
	if err := os.Chmod(partial, 0o755); err != nil {
		return "", err
	}
	// Losing a race to another process is as good as winning it.
	if err := os.Rename(partial, dir); err != nil && !isDir(dir) {
		return "", err
	}
	return dir, nil
}

// fromConda keeps only the programs of a throwaway environment. They need no library but the machine's libc.
func fromConda(ctx context.Context, micromamba string, release Release, dir string) error {
	env := filepath.Join(dir, "env")
	args := append([]string{"create", "--yes", "--quiet", "--no-deps", "--always-copy", "--prefix", env,
		"--override-channels", "--channel", "conda-forge"}, release.Conda...)
	if _, err := command.Output(exec.CommandContext(ctx, micromamba, args...)); err != nil {
		return err
	}
	for _, program := range release.Programs {
		if err := os.Rename(filepath.Join(env, "bin", program), filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return os.RemoveAll(env)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
