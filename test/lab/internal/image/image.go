// Package image builds container images from files on the machine, so that the lab needs no registry.
package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

// Image describes an image of one layer.
type Image struct {
	// Name starts the name of the archive.
	Name       string
	Tags       []string
	Entrypoint []string
	Cmd        []string
	// Files is keyed by absolute path in the image.
	Files map[string]File
}

// File is a copy of a file on the machine, a symbolic link, a world-writable directory, or else the given text.
type File struct {
	Source  string
	Link    string
	Scratch bool
	Text    string
}

// Build returns the path of the image's archive in dir, writing it unless one with the same content is there.
func (i Image) Build(dir string) (string, error) {
	config := v1.Config{Env: []string{"PATH=" + system.Path}, Entrypoint: i.Entrypoint, Cmd: i.Cmd}
	key := sha256.New()
	encoder := json.NewEncoder(key)
	if err := errors.Join(encoder.Encode(i.Tags), encoder.Encode(config), i.writeLayer(key)); err != nil {
		return "", fmt.Errorf("image %s: %w", i.Name, err)
	}
	path := filepath.Join(dir, fmt.Sprintf("%s-%x.tar", i.Name, key.Sum(nil)[:8]))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	partial, err := os.CreateTemp(dir, ".partial-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := errors.Join(i.writeArchive(partial, config), partial.Chmod(0o644), partial.Close()); err != nil {
		return "", fmt.Errorf("image %s: %w", i.Name, err)
	}
	return path, os.Rename(partial.Name(), path)
}

func (i Image) writeArchive(out io.Writer, config v1.Config) error {
	var layer bytes.Buffer
	if err := i.writeLayer(&layer); err != nil {
		return err
	}
	built, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return err
	}
	// The layer never crosses a network, and every node would pay for its compression at every start.
	built, err = mutate.AppendLayers(built, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	tagged := map[name.Tag]v1.Image{}
	for _, text := range i.Tags {
		tag, err := name.NewTag(text)
		if err != nil {
			return err
		}
		tagged[tag] = built
	}
	return tarball.MultiWrite(tagged, out)
}

// writeLayer writes the same bytes for the same content: sorted, with no times or owners.
func (i Image) writeLayer(out io.Writer) error {
	layer := tar.NewWriter(out)
	for _, path := range slices.Sorted(maps.Keys(i.Files)) {
		if err := i.Files[path].write(layer, strings.TrimPrefix(path, "/")); err != nil {
			return err
		}
	}
	return layer.Close()
}

func (f File) write(layer *tar.Writer, path string) error {
	switch {
	case f.Link != "":
		return layer.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: f.Link, Mode: 0o777})
	case f.Scratch:
		return layer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o1777})
	case f.Source == "":
		return writeRegular(layer, &tar.Header{Name: path, Mode: 0o644, Size: int64(len(f.Text))},
			strings.NewReader(f.Text))
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return writeRegular(layer, &tar.Header{Name: path, Mode: 0o755, Size: info.Size()}, source)
}

func writeRegular(layer *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := layer.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(layer, content)
	return err
}
