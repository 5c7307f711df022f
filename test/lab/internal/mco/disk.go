package mco

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
)

// What the daemon keeps on a node.
const (
	// currentFile outlives the rendered MachineConfig, which goes when its pool is deleted.
	currentFile = "/etc/machine-config-daemon/currentconfig"
	// originals has a copy of each file that a config replaced, and noOriginals a mark for each that it added.
	originals   = "/etc/machine-config-daemon/orig"
	noOriginals = "/etc/machine-config-daemon/noorig"
)

// disk is a node's files, by absolute path.
type disk struct{ root *os.Root }

// current returns the config that the node was last given, which has no name if there is none.
func (d disk) current() (rendered mcfgv1.MachineConfig, err error) {
	f, err := d.read(currentFile)
	if errors.Is(err, fs.ErrNotExist) {
		return rendered, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(f.content), &rendered)
	}
	return rendered, err
}

func (d disk) setCurrent(rendered mcfgv1.MachineConfig) error {
	content, err := json.Marshal(rendered)
	if err != nil {
		return err
	}
	return d.write(currentFile, file{content: string(content), mode: defaultMode})
}

// drift returns an error for the first managed file that is not as the config has it.
func (d disk) drift(c config) error {
	files := c.onDisk()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		got, err := d.read(name)
		switch want := files[name]; {
		case err != nil:
			return fmt.Errorf("could not stat file %q: %w", name, err)
		case got.content != want.content || got.link != want.link:
			return fmt.Errorf("content mismatch for file %q", name)
		case got.mode != want.mode:
			return fmt.Errorf("mode mismatch for file %q: expected %v, received %v", name, want.mode, got.mode)
		}
	}
	return nil
}

// change goes from one config's files to another's. After a failure, the same call the other way round undoes it.
func (d disk) change(from, to config) error {
	wanted := to.onDisk()
	for _, name := range changed(from.onDisk(), wanted) {
		var err error
		if f, ok := wanted[name]; !ok {
			err = d.restore(name)
		} else if err = d.keepOriginal(name); err == nil {
			err = d.write(name, f)
		}
		if err != nil {
			return fmt.Errorf("updating file %q: %w", name, err)
		}
	}
	return nil
}

func (d disk) keepOriginal(name string) error {
	if d.exists(originals+name) || d.exists(noOriginals+name) {
		return nil
	}
	original, err := d.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return d.write(noOriginals+name, file{mode: defaultMode})
	}
	if err != nil {
		return err
	}
	return d.write(originals+name, original)
}

func (d disk) restore(name string) error {
	if d.exists(noOriginals + name) {
		return errors.Join(d.root.RemoveAll("."+name), d.root.Remove("."+noOriginals+name))
	}
	original, err := d.read(originals + name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The file was never written.
	}
	if err == nil {
		err = d.write(name, original)
	}
	if err != nil {
		return err
	}
	return d.root.Remove("." + originals + name)
}

func (d disk) exists(name string) bool {
	_, err := d.root.Lstat("." + name)
	return err == nil
}

func (d disk) read(name string) (file, error) {
	info, err := d.root.Lstat("." + name)
	if err != nil {
		return file{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		link, err := d.root.Readlink("." + name)
		return file{link: link}, err
	}
	content, err := d.root.ReadFile("." + name)
	return file{content: string(content), mode: info.Mode().Perm()}, err
}

func (d disk) write(name string, f file) error {
	partial := "." + name + ".partial"
	if err := errors.Join(d.root.MkdirAll("."+path.Dir(name), 0o755), d.root.RemoveAll(partial)); err != nil {
		return err
	}
	var err error
	if f.link != "" {
		err = d.root.Symlink(f.link, partial)
	} else if err = d.root.WriteFile(partial, []byte(f.content), f.mode); err == nil {
		err = d.root.Chmod(partial, f.mode) // Whatever the umask.
	}
	if err != nil {
		return err
	}
	return d.root.Rename(partial, "."+name)
}
