package probe

import (
	"fmt"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestSpare(t *testing.T) {
	cases := map[string]struct{ taken, want string }{
		"from the top down":  {"tcp/22 vrrp", "[9004 9003 9002 9001 9000]"},
		"of either protocol": {"tcp/9004 udp/9001-9002", "[9003 9000]"},
		"none":               {"udp/8000-9999", "[]"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := fmt.Sprint(spare(matrix.PortRange{Min: 9000, Max: 9004}, flows("master", c.taken))); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestSpareHostPort(t *testing.T) {
	var everyPort string
	for port := hostPortRange.Min; port <= hostPortRange.Max; port++ {
		everyPort += fmt.Sprint(" tcp/", port)
	}
	cases := map[string]struct{ rows, listeners, want string }{
		"the highest":              {"", "", "9499 <nil>"},
		"past rows and listeners":  {"tcp/9499", "udp/9498", "9497 <nil>"},
		"a range binds no port":    {"tcp/9000-9999", "", "9499 <nil>"},
		"every one of them in use": {"", everyPort, "0 no port in 9000-9499 is free for a hostPort"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := fmt.Sprint(SpareHostPort(newProber(c.rows, c.listeners).Survey)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestOnlyATimeoutWithARecordProvesADrop(t *testing.T) {
	const what = "a probe from node b to the unlisted tcp/9999 on 192.0.2.1"
	cases := map[string]struct {
		outcome  wire.Outcome
		recorded bool
		want     string
	}{
		"dropped": {wire.TimedOut, true, "node a dropped and recorded " + what},
		"lost on the way": {
			wire.TimedOut, false, "unknown: node a: " + what + " timed out, but its rules have no record of dropping it",
		},
		"answered":   {wire.Answered, true, "excess: node a does not deny by default: " + what + " was answered"},
		"refused":    {wire.Refused, true, "excess: node a does not deny by default: " + what + " was refused"},
		"never sent": {wire.Failed, true, "unknown: node a: " + what + " was not dropped, but failed (no route)"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var v verdict.Verdict
			newProber("", "").judgeCanary(&v, "a", sent("", v4, 9999, c.outcome), c.recorded)
			if got := summary(v); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestPacketsCountsEverySourceOfTheTargetsFamily(t *testing.T) {
	key := wire.DropKey{Class: recorder.Connection, Protocol: 6, Port: 9999, Source: v4}
	translated, otherFamily := key, key
	translated.Source, otherFamily.Source = v4.Next(), v6
	state := wire.State{Drops: []wire.Drop{
		{DropKey: key, Packets: 1}, {DropKey: translated, Packets: 2}, {DropKey: otherFamily, Packets: 4},
	}}
	if got := packets(state, sent("", v4, 9999, "").Target); got != 3 {
		t.Errorf("got %d, want 3", got)
	}
}
