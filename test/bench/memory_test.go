//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strconv"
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
			args := []string{"--from", dump, "--custom-entries-file", entries, "--format", format}
			peak(b, 150, append(args, flagsOf(format)...)...)
		})
	}
}

// BenchmarkLimits reads custom entries of 16 MiB, which is the limit.
func BenchmarkLimits(b *testing.B) {
	for _, file := range []struct{ name, head, row, tail string }{
		{"csv", "Protocol,Port,NodeGroup,Service\n", "TCP,%s,pool-1,svc%s\n", ""},
		{"csv-repeats", "Protocol,Port\n", "TCP,22\n%.0s%.0s", ""},
		{"json", "[", `{"protocol":"TCP","port":%s,"service":"%s"},`, `{"protocol":"TCP","port":22}]`},
		{"yaml", "", "- protocol: TCP\n  port: %s\n  service: s%s\n", ""},
	} {
		b.Run(file.name, func(b *testing.B) {
			var text strings.Builder
			text.WriteString(file.head)
			for i := 0; text.Len() < 16<<20-200; i++ {
				fmt.Fprintf(&text, file.row, strconv.Itoa(1+i%65535), strconv.Itoa(i))
			}
			peak(b, 1024, "--from", pools(b, 1), "--custom-entries-file", saved(b, "entries", text.String()+file.tail))
		})
	}
}

func peak(b *testing.B, mib float64, args ...string) {
	b.Helper()
	var runs []cost
	for b.Loop() {
		runs = append(runs, generate(b, args...))
	}
	run := summary(runs)
	run.report(b)
	budget(b, "the peak in MiB", run.mib, mib)
}
