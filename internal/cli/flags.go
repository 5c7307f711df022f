package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// MatrixFlags is the flags of every command that derives a matrix and renders its rules.
type MatrixFlags struct {
	customEntries []string
	customGroups  []string
	rules         ruleset.Options
}

// AddTo registers the flags.
func (f *MatrixFlags) AddTo(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.customEntries, "custom-entries-file", nil,
		"CSV `file` of rows to add to the matrix; can be repeated")
	flags.StringArrayVar(&f.customGroups, "custom-node-group", nil,
		"Put the nodes that match a label selector in a group of their own, as `NAME=SELECTOR`; can be repeated")
	flags.StringVar(&f.rules.LogRate, "log-rate", ruleset.DefaultLogRate, "How often the rules log a drop, as a `rate`")
}

// Resolve reads the files that the flags name, and checks their values.
func (f *MatrixFlags) Resolve() (derive.Options, ruleset.Options, error) {
	var opts derive.Options
	for _, path := range f.customEntries {
		entries, err := matrixfile.ReadFile(path, matrixfile.ReadOptions{})
		if err != nil {
			return opts, f.rules, fmt.Errorf("--custom-entries-file: %w", err)
		}
		opts.CustomEntries = opts.CustomEntries.Union(entries)
	}
	for _, text := range f.customGroups {
		name, expression, _ := strings.Cut(text, "=")
		selector, err := labels.Parse(expression)
		if err != nil {
			return opts, f.rules, fmt.Errorf("--custom-node-group %q: %w", text, err)
		}
		if selector.Empty() {
			return opts, f.rules, fmt.Errorf("--custom-node-group %q: give NAME=SELECTOR, as in edge=zone=east", text)
		}
		opts.CustomGroups = append(opts.CustomGroups, derive.CustomGroup{Name: name, Selector: selector})
	}
	if err := f.rules.Validate(); err != nil {
		return opts, f.rules, fmt.Errorf("--log-rate: %w", err)
	}
	return opts, f.rules, nil
}

// Files returns the files that the flags name.
func (f *MatrixFlags) Files() []string { return f.customEntries }
