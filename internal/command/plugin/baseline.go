package plugin

import (
	"fmt"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
)

const baselineUsage = "show what changed since the matrix at this `path`, a file or the folder of an earlier run"

// readBaseline returns nil for an empty path.
func readBaseline(path string) (*page.Baseline, error) {
	if path == "" {
		return nil, nil
	}
	earlier, err := cli.ReadSaved(path, matrixfile.ReadOptions{})
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	return &page.Baseline{Name: path, Matrix: earlier}, nil
}
