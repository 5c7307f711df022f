// Package atomicfile replaces files so that a reader, or a power cut, finds the old content or the new.
//
// No library does all that it does: renameio leaves out Windows, natefinch/atomic takes no mode, and Moby's
// atomicwriter neither heeds the umask nor makes the directory.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Content writes what a file is to hold.
type Content func(io.Writer) error

// Bytes returns content that is at hand.
func Bytes(content []byte) Content {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Write replaces the file at path, making its directory if need be. The umask applies to the mode.
func Write(path string, content []byte, mode os.FileMode) error {
	return WriteAll(map[string]Content{path: Bytes(content)}, mode)
}

// WriteAll is Write for a set of files, by path. It replaces none until all are on the disk, so a full disk leaves the
// old set whole.
func WriteAll(files map[string]Content, mode os.FileMode) error {
	staged := map[string]string{}
	defer func() {
		for _, temporary := range staged {
			_ = os.Remove(temporary) // it is gone, unless something has failed
		}
	}()
	for path, content := range files {
		// In its directory, from which it also takes its SELinux label.
		staged[path] = filepath.Join(filepath.Dir(path), ".commatrix-"+rand.Text())
		if err := create(staged[path], content, mode); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
	}
	for path, temporary := range staged {
		if err := os.Rename(temporary, path); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
	}
	return nil
}

func create(path string, content Content, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(cmp.Or(content(out), out.Flush()), file.Sync(), file.Close())
}
