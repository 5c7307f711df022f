package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/progress"
)

// Console shows results as they arrive. Specs whose need failed share its message, which is shown once.
type Console struct {
	Progress *progress.Reporter
	shown    map[string]bool
}

// Show writes one result. Prow highlights the lines with "FAIL: ".
func (c *Console) Show(r Result) {
	line := fmt.Sprintf("%s (%.1fs)", r.Name, r.Seconds)
	switch {
	case r.State == Passed:
		c.Progress.Label(progress.Good, "PASS:", line)
	case r.State == Skipped:
		c.Progress.Label(progress.Caution, "SKIP:", r.Name)
	case r.Informing:
		c.Progress.Label(progress.Caution, "INFO:", line+" does not hold, which fails the run only with --exact")
	default:
		c.Progress.Label(progress.Bad, "FAIL:", line)
	}
	if c.shown == nil {
		c.shown = map[string]bool{"": true}
	}
	if !c.shown[r.Message] {
		c.Progress.Printf("%s", indent(r.Message))
	} else if r.State == Failed && r.Message != "" {
		c.Progress.Printf("%s", indent("for the same cause as above"))
	}
	c.shown[r.Message] = true
	for _, warning := range r.Warnings {
		c.Progress.Warn(warning)
	}
}

// WriteVerdict writes the end of a run: the specs that failed, under their causes, and then the verdict.
func (s *Summary) WriteVerdict(w io.Writer, artifactDir string) error {
	var causes []string
	specs := map[string]string{}
	for _, r := range s.Specs {
		if r.blocks() {
			if specs[r.Message] == "" {
				causes = append(causes, r.Message)
			}
			specs[r.Message] += "FAIL: " + r.Name + "\n"
		}
	}
	text := "\n"
	for _, cause := range causes {
		text += specs[cause] + indent(cause) + "\n\n"
	}
	if cause := s.unexplained(); cause != "" {
		text += cause + "\n"
	}
	text += fmt.Sprintf("Artifacts: %s\nVerdict: %s (%d passed, %d failed, %d skipped",
		artifactDir, s.Verdict, s.Counts.Passed, s.Counts.Failed, s.Counts.Skipped)
	if s.Counts.Informing > 0 {
		text += fmt.Sprintf(", %d informing", s.Counts.Informing)
	}
	_, err := fmt.Fprintf(w, "%s) in %.0fs\n", progress.Plain(text), s.Seconds)
	return err
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
