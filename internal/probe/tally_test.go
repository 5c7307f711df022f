package probe

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
)

func TestALaterRoundCannotHideALoss(t *testing.T) {
	sent := func(port uint16, outcome wire.Outcome) Sent {
		target := wire.Target{Address: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), port)}
		return Sent{Target: target, Result: wire.Result{Outcome: outcome}}
	}
	baseline := []Sent{sent(22, wire.Answered), sent(80, wire.Refused), sent(111, wire.TimedOut)}
	var p Prober
	p.tallies.add("w1", baseline, []Sent{sent(80, wire.TimedOut)})
	p.tallies.add("w1", baseline, nil)
	NewWithT(t).Expect(p.Tallies()).To(Equal(map[NodePort]Tally{
		{"w1", 22}: {Arrived: 2}, {"w1", 80}: {Arrived: 1, Lost: 1}, {"w1", 111}: {},
	}))
}
