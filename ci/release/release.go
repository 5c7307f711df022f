package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/commatrix-tests/commatrix-tests/ci/internal/archive"
	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
)

const checksumsName = "SHA256SUMS"

// release is the files that have been written so far.
type release struct {
	source
	output string
	wrote  func(path string)
	// sums has the SHA-256 of each, by name.
	sums map[string]string
}

// write builds a release. The checksums come last, so a directory that has them is complete.
func write(ctx context.Context, opts options, wrote func(path string)) error {
	platforms, err := parsePlatforms(opts.platforms)
	if err != nil {
		return err
	}
	r := release{output: opts.output, wrote: wrote, sums: map[string]string{}}
	if r.source, err = readSource(ctx, opts.checkout, opts.version); err != nil {
		return err
	}
	manifest, err := newManifest(r.source, opts.url)
	if err != nil {
		return err
	}
	companions, err := r.companions(ctx)
	if err != nil {
		return err
	}
	if err := r.prepare(); err != nil {
		return err
	}
	for _, p := range platforms {
		for _, program := range p.programs() {
			if err := r.pack(ctx, program, p, companions); err != nil {
				return err
			}
		}
		name := p.archiveName(plugin, r.version)
		manifest.add(p, name, r.sums[name])
	}
	text, err := manifest.render()
	if err != nil {
		return err
	}
	if err := r.save(manifestName, text); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(r.sums)) {
		sums = fmt.Appendf(sums, "%s  %s\n", r.sums[name], name)
	}
	return r.save(checksumsName, sums)
}

// companions returns what goes beside the program in every archive.
func (r release) companions(ctx context.Context) ([]archive.File, error) {
	license, err := os.ReadFile(filepath.Join(r.dir, "LICENSE"))
	if err != nil {
		return nil, err
	}
	files := []archive.File{{Name: "LICENSE", Mode: 0o644, Content: license}}
	for _, arch := range nodeArchitectures {
		content, err := r.build(ctx, agent, platform{"linux", arch})
		if err != nil {
			return nil, err
		}
		files = append(files, archive.File{Name: agent + "-linux-" + arch, Mode: 0o755, Content: content})
	}
	return files, nil
}

// prepare makes the directory, and removes the two files that would vouch for archives that are about to be replaced.
func (r release) prepare() error {
	for _, name := range []string{checksumsName, manifestName} {
		if err := os.Remove(filepath.Join(r.output, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.MkdirAll(r.output, 0o755)
}

func (r release) pack(ctx context.Context, program string, p platform, companions []archive.File) error {
	content, err := r.build(ctx, program, p)
	if err != nil {
		return err
	}
	files := append([]archive.File{{Name: p.executable(program), Mode: 0o755, Content: content}}, companions...)
	var packed []byte
	if p.windows() {
		packed, err = archive.Zip(files, r.committed)
	} else if packed, err = archive.Tar(files, r.committed); err == nil {
		packed, err = archive.Gzip(packed)
	}
	if err != nil {
		return err
	}
	return r.save(p.archiveName(program, r.version), packed)
}

func (r release) save(name string, content []byte) error {
	path := filepath.Join(r.output, name)
	if err := atomicfile.Write(path, content, 0o644); err != nil {
		return err
	}
	r.sums[name] = fmt.Sprintf("%x", sha256.Sum256(content))
	r.wrote(path)
	return nil
}
