//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// measuring makes the test binary run its arguments, and print what that cost. The peak that rusage gives for a child
// is never below that of the process that started it, so that must be a fresh and small one.
const measuring = "COMMATRIX_BENCH_MEASURE"

func TestMain(m *testing.M) {
	if os.Getenv(measuring) == "" {
		program.Main(m)
		return
	}
	cmd := program.Command(nil, os.Args[1], os.Args[2:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 { // which an audit gives for findings
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	state := cmd.ProcessState
	fmt.Println(time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(),
		float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1024)
}

// cost is that of one run, from exec to exit.
type cost struct{ seconds, cpuSeconds, mib float64 }

func generate(b *testing.B, args ...string) cost {
	b.Helper()
	return plugin(b, append([]string{"generate", "--destDir", b.TempDir()}, args...)...)
}

func plugin(b *testing.B, args ...string) (c cost) {
	b.Helper()
	self, err := os.Executable()
	must(b, err)
	args = append([]string{program.Build(b, "oc-commatrix")}, args...)
	result := program.Run(b, program.Command([]string{measuring + "=1"}, self, args...)).Must(b)
	_, err = fmt.Sscan(result.Stdout, &c.seconds, &c.cpuSeconds, &c.mib)
	must(b, err)
	return c
}

// summary returns the median time and the highest peak.
func summary(costs []cost) cost {
	slices.SortFunc(costs, func(x, y cost) int { return cmp.Compare(x.seconds, y.seconds) })
	highest := slices.MaxFunc(costs, func(x, y cost) int { return cmp.Compare(x.mib, y.mib) })
	median := costs[len(costs)/2]
	return cost{median.seconds, median.cpuSeconds, highest.mib}
}

func (c cost) report(b *testing.B) {
	b.ReportMetric(0, "ns/op") // which would count the set-up and the baseline
	b.ReportMetric(c.seconds, "s")
	b.ReportMetric(c.cpuSeconds, "cpu-s")
	b.ReportMetric(c.mib, "peak-MiB")
}

// budget prints a verdict, and fails nothing: on a busy machine a time says little.
func budget(b *testing.B, what string, figure, limit float64) {
	b.Helper()
	verdict := "met"
	if figure > limit {
		verdict = "MISSED"
	}
	b.Logf("budget %s: %s is %.2f, and may be %g", verdict, what, figure, limit)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
