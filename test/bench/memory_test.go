//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target/targets"
)

// BenchmarkEntries writes a matrix with 1.6 MB of custom entries, which are every second port of TCP and of UDP.
func BenchmarkEntries(b *testing.B) {
	rows := []string{"Protocol,Port,NodeGroup,Service"}
	for port := 1025; port < 65025; port += 2 {
		rows = append(rows, fmt.Sprintf("TCP,%d,pool-1,svc%[1]d\nUDP,%[1]d,pool-1,svc%[1]d", port))
	}
	dump, entries := pools(b, 1), saved(b, "entries.csv", strings.Join(rows, "\n"))
	formats := []string{"csv", "json", "yaml", "markdown", "asciidoc", "html", "nft", "mc", "butane"}
	for _, entry := range targets.Renderers() {
		if !slices.Contains(formats, entry.Name) {
			formats = append(formats, entry.Name)
		}
	}
	for _, format := range formats {
		b.Run(format, func(b *testing.B) {
			args := []string{"generate", "--destDir", b.TempDir(), "--from", dump, "--custom-entries-file", entries}
			peak(b, 150, slices.Concat(args, []string{"--format", format}, flagsOf(format))...)
		})
	}
}

func peak(b *testing.B, mib float64, args ...string) {
	b.Helper()
	var runs []cost
	for b.Loop() {
		runs = append(runs, plugin(b, args...))
	}
	run := summary(runs)
	run.report(b)
	budget(b, "the peak in MiB", run.mib, mib)
}
