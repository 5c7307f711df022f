package sockets

import (
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const sshd = `LISTEN 0 128 *:22 *:* users:(("sshd",pid=7,fd=3))`

var wholeOutput = strings.Join([]string{
	heading + "TCP", sshd, heading + "UDP", "", heading + "SCTP", "LISTEN 0 5 *:9899 *:*", heading + "cgroups", "",
	"7 2:cpuset:/", "7 1:name=systemd:/system.slice/sshd.service", "7 0::/init", heading + "end", "",
}, "\n")

func TestParseOutput(t *testing.T) {
	reading, err := parseOutput(wholeOutput)
	if err != nil || len(reading.Sockets) != 2 || reading.Raw[matrix.TCP] != sshd {
		t.Fatalf("got %v and %v", reading, err)
	}
	for i, want := range []string{
		`tcp/22 on *, held by process "sshd" (pid 7) of the host's sshd.service, in no pod`,
		"sctp/9899 on *, held by the kernel",
	} {
		if got := reading.Sockets[i].String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOutputThatIsCutAnywhereIsRefused(t *testing.T) {
	for length := range len(wholeOutput) - len("\n") {
		if _, err := parseOutput(wholeOutput[:length]); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("got %v for %q", err, wholeOutput[:length])
		}
	}
}
