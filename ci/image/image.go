package main

import (
	"bytes"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// user is a number, since the kubelet cannot tell that a name is not root. Any other works as well.
const user = "65532"

// assemble puts the programs on top of the image in the file base, or of nothing.
func assemble(p programs, base string) (v1.Image, error) {
	image, config, err := readBase(base, p.architecture)
	if err != nil {
		return nil, fmt.Errorf("--base %s: %w", base, err)
	}
	config.Config.User, config.Config.WorkingDir = user, "/tmp"
	config.Config.Entrypoint, config.Config.Cmd = []string{path.Join("/", binDir, suite)}, nil
	if image, err = mutate.ConfigFile(image, config); err != nil {
		return nil, err
	}
	content, err := p.layer()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func readBase(file, architecture string) (v1.Image, *v1.ConfigFile, error) {
	if file == "" {
		return empty.Image, &v1.ConfigFile{
			OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
			Config: v1.Config{Env: []string{"PATH=/" + binDir}},
		}, nil
	}
	image, err := tarball.ImageFromPath(file, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; it must be one image, as \"docker save\" writes it", err)
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, nil, err
	}
	if config.OS != "linux" || config.Architecture != architecture {
		return nil, nil, fmt.Errorf("it is for %s/%s, and the suite for linux/%s",
			config.OS, config.Architecture, architecture)
	}
	return image, config.DeepCopy(), nil
}
