package drops

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestCountsSurviveTheNodesResets(t *testing.T) {
	cases := map[string]struct {
		// counters holds 0 where a reading has no record.
		counters []uint64
		want     string
	}{
		"a counter that stands":      {[]uint64{3, 3, 3}, "(3 packets"},
		"a counter that grows":       {[]uint64{3, 5, 9}, "(9 packets"},
		"a reload between readings":  {[]uint64{5, 2, 3}, "(8 packets"},
		"a reboot, then nothing":     {[]uint64{5, 0, 0}, "(5 packets"},
		"a reboot, then yet more":    {[]uint64{5, 0, 7}, "(12 packets"},
		"a reboot, then as much too": {[]uint64{5, 0, 5}, "(10 packets"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l, listeners := NewLog("a", start), []inventory.Socket{socket("tcp/80", "*", web)}
			for _, packets := range c.counters {
				if packets == 0 {
					read(l, listeners)
				} else {
					read(l, listeners, drop(nftable.Connection, "tcp/80", peer, packets))
				}
			}
			expect(t, l.Judge(referee("")), c.want, "")
		})
	}
}

func TestUnwatchedTimeIsReported(t *testing.T) {
	l := NewLog("a", start)
	read(l, nil)
	l.AddListeners(inventory.Reading{}, l.lastRead.Add(time.Minute))
	read(l, nil)
	const want = "node a: 3 readings in 1m8s, unwatched for 1m0s"
	if v := l.Judge(referee("")); len(v.Findings) > 0 || strings.Join(v.Notes, "") != want {
		t.Errorf("got %+v, want only the note %q", v, want)
	}
}

func TestForgetExcusesOnlyOurOwnProbes(t *testing.T) {
	cases := map[string]struct {
		canary bool
		source string
		// later is the node's counter at the next reading; it was 3.
		later uint64
		fails string
	}{
		"our probe":                     {source: peer, later: 3},
		"more packets after it":         {source: peer, later: 5, fails: "(2 packets"},
		"another source":                {source: other, later: 3, fails: "(3 packets"},
		"a canary's, translated":        {canary: true, source: other, later: 3},
		"a canary's, of another family": {canary: true, source: peer6, later: 3, fails: "(3 packets"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l, listeners := NewLog("a", start), []inventory.Socket{socket("tcp/80", "*", web)}
			read(l, listeners, drop(nftable.Connection, "tcp/80", c.source, 3))
			target := wire.Target{Protocol: matrix.TCP, Address: netip.MustParseAddrPort("192.0.2.1:80"), Greets: c.canary}
			l.Forget(target, netip.MustParseAddr(peer))
			read(l, listeners, drop(nftable.Connection, "tcp/80", c.source, c.later))
			expect(t, l.Judge(referee("")), c.fails, "")
			var packets uint64
			for _, loss := range append(l.Probes(), l.Losses(referee(""))...) {
				packets += loss.Packets
			}
			if packets != c.later {
				t.Errorf("the probes and the losses have %d packets together, want %d", packets, c.later)
			}
		})
	}
}

func TestDropped(t *testing.T) {
	l := NewLog("a", start)
	read(l, nil, drop(nftable.Connection, "tcp/9454", peer, 1), drop(nftable.Noise, "udp/53", peer, 1),
		drop(nftable.Portless, "vrrp", peer, 1))
	for text, want := range map[string]bool{
		"tcp/9454": true, "tcp/9000-9999": true, "vrrp": true,
		"tcp/9455": false, "udp/9454": false, "udp/53": false, "esp": false,
	} {
		if got := l.Dropped(flow(text)); got != want {
			t.Errorf("Dropped(%s) = %t, want %t", text, got, want)
		}
	}
}

func TestANodeWithoutTheRulesCannotBeRecalled(t *testing.T) {
	w := Start(t.Context(), nil, nil, nil)
	defer w.Stop()
	err := w.Recall(t.Context(), "late", func(*Log) { t.Error("got a log") })
	if err == nil || err.Error() != "node late never got the rules" {
		t.Errorf("got %v", err)
	}
}

func TestAGapInWhichRecordsExpireFails(t *testing.T) {
	l := NewLog("a", start)
	l.AddListeners(inventory.Reading{}, start.Add(61*time.Minute))
	expect(t, l.Judge(referee("")), "could not be read for 1h1m0s", "")
}
