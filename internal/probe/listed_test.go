package probe

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/roster"
)

func TestWhichListedPortsAreProbed(t *testing.T) {
	cases := map[string]struct{ rows, listeners, want string }{
		"TCP of its own group":    {"tcp/22 udp/53 sctp/9899 vrrp", "tcp/80", "22"},
		"all of a narrow range":   {"tcp/9000-9002", "", "9000 9001 9002"},
		"a wide range, in part":   {"tcp/30000-32767", "tcp/31000 udp/31001", "30000 31000 32767"},
		"a range to the very end": {"tcp/60000-65535", "", "60000 65535"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			node := roster.Node{Name: "a", Addresses: []netip.Addr{v4, v6}}
			var got, want []string
			for _, probe := range newProber(c.rows, c.listeners).listedProbes(node, vantage{}) {
				got = append(got, probe.Target.Address.String())
			}
			for port := range strings.FieldsSeq(c.want) {
				want = append(want, "192.0.2.1:"+port, "[2001:db8::1]:"+port)
			}
			if strings.Join(got, " ") != strings.Join(want, " ") {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestUnprovable(t *testing.T) {
	const warning = "warning: node a: not provable from node b, being unreachable without the rules too: "
	cases := map[string]struct {
		before []Sent
		want   string
	}{
		"answered or refused": {[]Sent{sent("kubelet", v4, 10250, wire.Answered), sent("sshd", v4, 22, wire.Refused)}, ""},
		"blocked by a cloud": {
			[]Sent{sent("rpcbind", v4, 111, wire.TimedOut), sent("etcd", v4, 2379, wire.Failed)},
			warning + "tcp/111 on 192.0.2.1, tcp/2379 on 192.0.2.1",
		},
		"the kubelet on one family": {
			[]Sent{sent("kubelet", v4, 10250, wire.Answered), sent("kubelet", v6, 10250, wire.TimedOut)},
			warning + "tcp/10250 on 2001:db8::1",
		},
		"the kubelet on none": {
			[]Sent{sent("kubelet", v4, 10250, wire.TimedOut), sent("sshd", v4, 22, wire.Answered)},
			"unknown: tcp/10250 (the kubelet) of node a must be provable, but even without the rules a connection from " +
				"node b to 192.0.2.1:10250 timed out",
		},
		"the API server": {
			[]Sent{sent("kube-apiserver", v4, 6443, wire.Failed)},
			"unknown: tcp/6443 (the API server) of node a must be provable, but even without the rules a connection from " +
				"node b to 192.0.2.1:6443 failed (no route)",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := summary(unprovable("a", c.before)); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}
