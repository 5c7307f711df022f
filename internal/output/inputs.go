package output

import (
	"fmt"
	"os"
)

// Spare returns an error if one of the files that are about to be replaced is also an input. That happens when a
// generated matrix is edited in place and then given back.
func Spare(inputs []string, outputs ...string) error {
	for _, output := range outputs {
		target, err := os.Stat(output)
		for _, path := range inputs {
			if input, statErr := os.Stat(path); err == nil && statErr == nil && os.SameFile(input, target) {
				return fmt.Errorf("%s is an input and would be overwritten: move it, or write to another directory", path)
			}
		}
	}
	return nil
}
