package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
)

// standIn returns an empty Go program for a system.
func standIn(t *testing.T, system string) []byte {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600)).To(Succeed())
	cmd := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", "program", "main.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64", "GOOS="+system)
	g.Expect(cmd.CombinedOutput()).To(BeEmpty())
	return must(os.ReadFile(filepath.Join(dir, "program")))
}

// built returns the options for a directory with the names that "make build" leaves.
func built(t *testing.T) options {
	t.Helper()
	dir, program := t.TempDir(), standIn(t, "linux")
	for _, name := range []string{
		suite, plugin, controller, "commatrix-agent-linux-amd64", "commatrix-agent-linux-s390x", "commatrix-lab",
	} {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), program, 0o700)).To(Succeed())
	}
	return options{bin: dir, tag: "localhost/suite:1", output: filepath.Join(t.TempDir(), "image.tar")}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unpack(t *testing.T, opts options) (config v1.Config, modes map[string]int64, files map[string][]byte) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(write(opts)).To(Succeed())
	image := must(tarball.ImageFromPath(opts.output, nil))
	g.Expect(validate.Image(image)).To(Succeed())
	modes, files = map[string]int64{}, map[string][]byte{}
	for in := tar.NewReader(mutate.Extract(image)); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return must(image.ConfigFile()).Config, modes, files
		}
		g.Expect(err).NotTo(HaveOccurred())
		modes[path.Clean(header.Name)] = header.Mode
		if header.Typeflag == tar.TypeReg {
			files[header.Name] = must(io.ReadAll(in))
		}
	}
}

func TestTheImageHasWhatTheContainerfileGives(t *testing.T) {
	g, opts := NewWithT(t), built(t)
	config, modes, files := unpack(t, opts)
	g.Expect(modes).To(Equal(map[string]int64{
		"tmp": 0o1777, "usr": 0o755, "usr/bin": 0o755,
		"usr/bin/commatrix-tests": 0o755, "usr/bin/commatrix-tests.gz": 0o755, "usr/bin/oc-commatrix": 0o755,
		"usr/bin/commatrix-controller":        0o755,
		"usr/bin/commatrix-agent-linux-amd64": 0o755, "usr/bin/commatrix-agent-linux-s390x": 0o755,
	}))
	unzipped := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(files["usr/bin/commatrix-tests.gz"])))))
	g.Expect(bytes.Equal(unzipped, must(os.ReadFile(filepath.Join(opts.bin, suite))))).To(BeTrue())

	recipe := string(must(os.ReadFile("../Containerfile")))
	g.Expect(strings.Split(recipe, "\n")).To(ContainElements("USER "+config.User, "WORKDIR "+config.WorkingDir,
		`ENTRYPOINT ["`+strings.Join(config.Entrypoint, " ")+`"]`))
	g.Expect(os.WriteFile(filepath.Join(opts.bin, suite+".gz"), nil, 0o600)).To(Succeed())
	var copied []string
	sources := regexp.MustCompile(`--from=build (.*) /usr/bin/\n`).FindStringSubmatch(recipe)[1]
	for source := range strings.FieldsSeq(sources) {
		copied = append(copied, must(fs.Glob(os.DirFS(opts.bin), strings.TrimPrefix(source, "/src/bin/")))...)
	}
	g.Expect(copied).To(HaveLen(len(files)))
	for _, name := range copied {
		g.Expect(modes).To(HaveKey("usr/bin/" + name))
	}
}

func TestTheSameProgramsGiveTheSameArchive(t *testing.T) {
	g, opts := NewWithT(t), built(t)
	g.Expect(write(opts)).To(Succeed())
	first := must(os.ReadFile(opts.output))
	g.Expect(os.Chtimes(filepath.Join(opts.bin, suite), time.Time{}, time.Unix(1e9, 0))).To(Succeed())
	g.Expect(os.Chmod(filepath.Join(opts.bin, suite), 0o600)).To(Succeed())
	g.Expect(write(opts)).To(Succeed())
	g.Expect(bytes.Equal(must(os.ReadFile(opts.output)), first)).To(BeTrue())
	g.Expect(must(must(tarball.ImageFromPath(opts.output, nil)).ConfigFile()).Created.IsZero()).To(BeTrue())
}

// baseImage writes a synthetic image with one file.
func baseImage(t *testing.T, architecture string) string {
	t.Helper()
	content := must(programs{files: map[string][]byte{"sh": []byte("a shell")}}.layer())
	layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content)), nil
	}))
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/opt"}, Cmd: []string{"sh"}},
	}))
	file := filepath.Join(t.TempDir(), "base.tar")
	NewWithT(t).Expect(tarball.WriteToFile(file, must(name.NewTag("base:1")), must(mutate.AppendLayers(image, layer)))).
		To(Succeed())
	return file
}

func TestABaseKeepsItsFilesAndEnvironment(t *testing.T) {
	g, opts := NewWithT(t), built(t)
	opts.base = baseImage(t, "amd64")
	config, modes, _ := unpack(t, opts)
	g.Expect(modes).To(And(HaveKey("usr/bin/sh"), HaveKey("usr/bin/commatrix-tests")))
	g.Expect(config.Env).To(ConsistOf("PATH=/opt"))
	g.Expect(config.Cmd).To(BeEmpty(), "it would be an argument of the suite")
}

func TestBadInputIsRefusedAndWritesNothing(t *testing.T) {
	replaceSuite := func(content []byte) func(*options) {
		return func(o *options) { _ = os.WriteFile(filepath.Join(o.bin, suite), content, 0o600) }
	}
	for text, spoil := range map[string]func(*options){
		"has no commatrix-agent-linux-*":        func(o *options) { o.bin = t.TempDir() },
		"commatrix-tests: no such file":         func(o *options) { _ = os.Remove(filepath.Join(o.bin, suite)) },
		"commatrix-tests: it was built for dar": replaceSuite(standIn(t, "darwin")),
		"commatrix-tests: unrecognized":         replaceSuite([]byte("#!/bin/sh\nexec elsewhere\n")),
		"--tag":                                 func(o *options) { o.tag = "no spaces" },
		"it is for linux/arm64":                 func(o *options) { o.base = baseImage(t, "arm64") },
		`as "docker save" writes it`:            func(o *options) { o.base = filepath.Join(o.bin, suite) },
		"would be overwritten":                  func(o *options) { o.base = baseImage(t, "amd64"); o.output = o.base },
	} {
		g, opts := NewWithT(t), built(t)
		output := opts.output
		spoil(&opts)
		g.Expect(write(opts)).To(MatchError(ContainSubstring(text)))
		g.Expect(output).NotTo(BeAnExistingFile())
	}
}
