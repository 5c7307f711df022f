// Package command runs programs so that a failure carries its evidence.
package command

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// evidenceLines is how much of a failed program's output an error quotes.
const evidenceLines = 15

// Output runs cmd and returns its standard output. An error quotes the command line and the end of all it printed.
func Output(cmd *exec.Cmd) ([]byte, error) {
	return Logged(cmd, strings.Join(cmd.Args, " "), io.Discard)
}

// Logged is Output for a command that errors call by name, and whose output also goes to log as it comes.
// The log must be safe for concurrent use, as a file is.
func Logged(cmd *exec.Cmd, name string, log io.Writer) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout = io.MultiWriter(&stdout, log)
	cmd.Stderr = io.MultiWriter(&stderr, log)
	if err := cmd.Run(); err != nil {
		return stdout.Bytes(), fmt.Errorf("%s: %w%s%s", name, err, tail(stdout.String()), tail(stderr.String()))
	}
	return stdout.Bytes(), nil
}

func tail(output string) string {
	if output = strings.TrimSpace(output); output == "" {
		return ""
	}
	lines := strings.Split(output, "\n")
	return "\n    " + strings.Join(lines[max(0, len(lines)-evidenceLines):], "\n    ")
}
