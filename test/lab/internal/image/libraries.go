package image

import (
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/command"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/system"
)

// addProgram copies a program or plug-in of the machine into the image, with all that it needs to be loaded.
func (i Image) addProgram(ctx context.Context, path, source string) error {
	needed, err := libraries(ctx, source)
	if err != nil {
		return fmt.Errorf("finding the libraries of %s: %w", source, err)
	}
	i.Files[path] = File{Source: source}
	for _, library := range needed {
		i.Files[library] = File{Source: library}
	}
	return nil
}

// addInstalled is addProgram for programs that are installed on the machine, which go into dir.
func (i Image) addInstalled(ctx context.Context, dir string, programs ...string) error {
	for _, program := range programs {
		source, err := system.Find(program)
		if err != nil {
			return err
		}
		if err := i.addProgram(ctx, dir+"/"+program, source); err != nil {
			return err
		}
	}
	return nil
}

func libraries(ctx context.Context, path string) ([]string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	// ldd calls conda-forge's Kubernetes programs statically linked, yet they name an interpreter, and without it
	// they fail with "no such file or directory".
	var needed []string
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			interpreter, err := io.ReadAll(segment.Open())
			if err != nil {
				return nil, err
			}
			needed = append(needed, strings.TrimRight(string(interpreter), "\x00"))
		}
	}
	if !slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_DYNAMIC }) {
		return needed, nil
	}
	ldd := exec.CommandContext(ctx, "ldd", path)
	ldd.Env = []string{"PATH=" + system.Path} // The caller's LD_LIBRARY_PATH will not be set in a container.
	listing, err := command.Output(ldd)
	if err != nil {
		return nil, err
	}
	resolved, err := parseLdd(string(listing))
	return append(needed, resolved...), err
}

func parseLdd(listing string) ([]string, error) {
	var paths []string
	for line := range strings.Lines(listing) {
		library, place, ok := strings.Cut(strings.TrimSpace(line), " => ")
		if !ok {
			continue
		}
		if !strings.HasPrefix(place, "/") {
			return nil, fmt.Errorf("%s is not installed", library)
		}
		path, _, _ := strings.Cut(place, " (")
		paths = append(paths, path)
	}
	return paths, nil
}
