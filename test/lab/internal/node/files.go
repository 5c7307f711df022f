//go:build linux

package node

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/tools/txtar"
)

// Write puts files, named relative to the root, on the running node.
func (n Node) Write(files []txtar.File) error {
	return n.InRoot(func(root *os.Root) error { return writeFiles(root, files) })
}

// Install makes a program from a directory of the cache the one on the running node's PATH.
func (n Node) Install(cached, program string) error {
	return n.InRoot(func(root *os.Root) error { return linkProgram(root, cached, program) })
}

// Read returns a file, named relative to the root, of the running node.
func (n Node) Read(name string) (content []byte, err error) {
	err = n.InRoot(func(root *os.Root) error {
		content, err = root.ReadFile(name)
		return err
	})
	return content, err
}

// InRoot gives access to the node's files. An os.Root cannot be led out to the machine's by an absolute link.
func (n Node) InRoot(use func(*os.Root) error) error {
	pid, err := n.PID()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := use(root); err != nil {
		return fmt.Errorf("%s: %w", n.Name, err)
	}
	return nil
}

func writeFiles(root *os.Root, files []txtar.File) error {
	for _, file := range files {
		err := replace(root, file.Name, func(partial string) error { return root.WriteFile(partial, file.Data, 0o644) })
		if err != nil {
			return err
		}
	}
	return nil
}

func link(root *os.Root, target, name string) error {
	return replace(root, name, func(partial string) error { return root.Symlink(target, partial) })
}

// replace makes a file appear whole, for the sake of daemons that watch its directory.
func replace(root *os.Root, name string, create func(partial string) error) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	partial := name + ".partial"
	if err := root.RemoveAll(partial); err != nil {
		return err
	}
	if err := create(partial); err != nil {
		return err
	}
	return root.Rename(partial, name)
}
