package main

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/commatrix-tests/commatrix-tests/ci/internal/archive"
)

const (
	suite      = "commatrix-tests"
	plugin     = "oc-commatrix" // manifests/console runs it
	controller = "commatrix-controller"
	agents     = "commatrix-agent-linux-*"
	binDir     = "usr/bin"
)

// programs is the content of the image's /usr/bin.
type programs struct {
	files map[string][]byte
	// architecture is the suite's. The agents are for the nodes, which may have others.
	architecture string
}

func readPrograms(dir string) (p programs, err error) {
	names, _ := fs.Glob(os.DirFS(dir), agents) // the pattern is valid
	if len(names) == 0 {
		return p, fmt.Errorf("%s has no %s: run \"make build\"", dir, agents)
	}
	p.files = map[string][]byte{}
	for _, name := range append(names, controller, plugin, suite) {
		file := filepath.Join(dir, name)
		if p.files[name], err = os.ReadFile(file); err != nil {
			return p, fmt.Errorf("%w: run \"make build\"", err)
		}
		if p.architecture, err = staticArchitecture(p.files[name]); err != nil { // the suite's comes last
			return p, fmt.Errorf("%s: %w: run \"GOOS=linux make build\"", file, err)
		}
	}
	// openshift-tests takes its extensions gzipped.
	p.files[suite+".gz"], err = archive.Gzip(p.files[suite])
	return p, err
}

// staticArchitecture returns the architecture of a program that can run in an empty image.
func staticArchitecture(program []byte) (string, error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	switch {
	case settings["GOOS"] != "linux":
		return "", fmt.Errorf("it was built for %s", settings["GOOS"])
	case settings["CGO_ENABLED"] != "0":
		return "", errors.New("it was built with cgo, and the image has no C library")
	}
	return settings["GOARCH"], nil
}

// layer has no times or owners, and lets any user run the programs and write to /tmp.
func (p programs) layer() ([]byte, error) {
	files := []archive.File{
		{Name: "tmp/", Mode: 0o1777}, {Name: path.Dir(binDir) + "/", Mode: 0o755}, {Name: binDir + "/", Mode: 0o755},
	}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		files = append(files, archive.File{Name: path.Join(binDir, name), Mode: 0o755, Content: p.files[name]})
	}
	return archive.Tar(files, time.Time{})
}
