package cli

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

// MatrixFlags is the flags of every command that derives a matrix.
type MatrixFlags struct {
	customEntries []string
	entriesFormat string
	customGroups  []string
}

// AddTo registers the flags.
func (f *MatrixFlags) AddTo(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.customEntries, "custom-entries-file", nil,
		"CSV, JSON or YAML `file` of rows to add to the matrix; can be repeated")
	flags.StringVar(&f.entriesFormat, "custom-entries-format", "", "The `format` of those files (default: by content)")
	flags.StringArrayVar(&f.customGroups, "custom-node-group", nil,
		"Put the nodes that match a label selector in a group of their own, as `NAME=SELECTOR`; can be repeated")
}

// Resolve reads the files that the flags name, and checks their values.
func (f *MatrixFlags) Resolve() (derive.Options, error) {
	var opts derive.Options
	for _, path := range f.Files() {
		entries, err := ReadMatrix(path, f.entriesFormat)
		if err != nil {
			return opts, fmt.Errorf("--custom-entries-file: %w", err)
		}
		opts.CustomEntries = opts.CustomEntries.Union(entries)
	}
	for _, text := range f.customGroups {
		name, expression, _ := strings.Cut(text, "=")
		selector, err := labels.Parse(expression)
		if err != nil {
			return opts, fmt.Errorf("--custom-node-group %q: %w", text, err)
		}
		if selector.Empty() {
			return opts, fmt.Errorf("--custom-node-group %q: give NAME=SELECTOR, as in edge=zone=east", text)
		}
		opts.CustomGroups = append(opts.CustomGroups, derive.CustomGroup{Name: name, Selector: selector})
	}
	return opts, nil
}

// Files returns the files that the flags name.
func (f *MatrixFlags) Files() []string {
	// An unset variable in a script means no file.
	return slices.DeleteFunc(slices.Clone(f.customEntries), func(path string) bool { return path == "" })
}

// ReadMatrix reads a matrix file in the named format or, if that is empty, in the one that its content shows.
func ReadMatrix(path, format string) (_ matrix.Matrix, err error) {
	var opts matrixfile.ReadOptions
	if format != "" {
		if opts.Format, err = matrixfile.ParseFormat(format); err != nil {
			return matrix.Matrix{}, err
		}
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
		spareMemory()
	}
	return matrixfile.ReadFile(path, opts)
}

// spareMemory trades time for memory, unless the user has tuned the collector. A large file's rows stay to the end, and
// by default garbage may take as much again.
func spareMemory() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(10)
		debug.SetMemoryLimit(850 << 20)
	}
}
