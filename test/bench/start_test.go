//go:build linux

package bench

import (
	"strings"
	"testing"
)

// BenchmarkStart runs commands that do next to nothing once the program is up.
func BenchmarkStart(b *testing.B) {
	for _, line := range []string{
		"version", "generate --help", "__complete generate --format m", "documented --platform aws",
	} {
		args := strings.Fields(line)
		b.Run(args[0], func(b *testing.B) {
			plugin(b, args...) // builds it, and brings it into the page cache
			var runs []cost
			for b.Loop() {
				runs = append(runs, plugin(b, args...))
			}
			run := summary(runs)
			run.report(b)
			budget(b, "the time in ms", run.seconds*1000, 100)
		})
	}
}
