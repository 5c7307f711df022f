package target

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
)

const (
	// maxInput is some 250,000 of a cloud's rules, whose audit still fits into 1 GiB.
	maxInput  = 32 << 20
	stdinName = "standard input"
)

// Input is a user's file, as UTF-8 with LF line ends.
type Input struct {
	Name, Text string
}

// Load reads files in any ordinary encoding. The path "-" is stdin.
func Load(paths []string, stdin io.Reader) ([]Input, error) {
	var inputs []Input
	for _, path := range paths {
		input := Input{Name: path}
		var err error
		switch {
		case path != "-":
			input.Text, err = plaintext.ReadFile(path, maxInput)
		case stdin == nil:
			err = errors.New("standard input can be read only once")
		default:
			input.Name = stdinName
			if input.Text, err = plaintext.ReadAll(stdin, maxInput); err != nil {
				err = fmt.Errorf("%s: %w", input.Name, err)
			}
			stdin = nil
		}
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(input.Text) == "" {
			return nil, fmt.Errorf("%s is empty: did the command that wrote it fail?", input.Name)
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}
