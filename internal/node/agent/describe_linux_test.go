package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

// everyKindOfRow has rows that overlap, and neighbouring addresses, which nft lists as a range.
const everyKindOfRow = "tcp/22 udp/6081=10.0.0.0/8,fd00::/8 sctp/9899 vrrp=10.0.0.0/8 esp tcp/9000-9999=10.1.0.0/16 " +
	"tcp/9100=10.2.0.0/16 tcp/2379=10.0.0.1,10.0.0.2,10.0.0.3,fd00::1,fd00::2 tcp/30000-32767"

func expectOpen(t *testing.T, got matrix.Matrix, rows string) {
	t.Helper()
	if want := sourced(t, rows); len(got.Without(want).Flows())+len(want.Without(got).Flows()) > 0 {
		t.Errorf("got %v, want %s", got.Flows(), rows)
	}
}

func TestDescribeReadsEveryMode(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string, opts ruleset.Options) {
		node := newHost(t)
		node.nft(rulesWith(t, opts, everyKindOfRow) + rollout.TestPorts(matrixOf(t, "tcp/10180")))
		loaded := call(node, wire.List, "").Loaded
		if loaded.Mode() != mode {
			t.Errorf("got the mode %s", loaded.Mode())
		}
		open := everyKindOfRow
		if opts.GuardNAT {
			open = strings.TrimSuffix(open, "tcp/30000-32767")
		}
		expectOpen(t, loaded.Open(), open)
		expectOpen(t, nftable.Resourced(loaded, loaded), "")
	})
}

func TestDriftNamesWhatChangedInEveryMode(t *testing.T) {
	inEveryMode(t, func(t *testing.T, _ string, opts ruleset.Options) {
		node := newHost(t)
		node.nft(rulesWith(t, opts, everyKindOfRow))
		for _, c := range []struct{ old, next, want string }{
			{"", "", ""},
			{"tcp/22", "tcp/22 tcp/80", "node a closes tcp/80, which the matrix has"},
			{" esp", "", "node a opens esp, which the matrix does not have"},
			{",10.0.0.3", ",10.0.0.3,10.0.0.4", "node a admits other sources to tcp/2379 than the matrix does"},
			{",fd00::/8", "", "node a admits other sources to udp/6081 than the matrix does"},
			{"9100=10.2.0.0/16", "9100", "node a admits other sources to tcp/9100 than the matrix does"},
			{"vrrp=10.0.0.0/8", "vrrp", "node a admits other sources to vrrp than the matrix does"},
		} {
			if strings.Contains(c.want, "sources") && !opts.RestrictSources {
				c.want = ""
			}
			listings := call(node, wire.List, rulesWith(t, opts, strings.Replace(everyKindOfRow, c.old, c.next, 1)))
			var got []string
			for _, finding := range rollout.Drift("a", "worker", listings).Findings {
				got = append(got, finding.Message)
			}
			if strings.Join(got, "\n") != c.want {
				t.Errorf("with %q for %q: got %q, want %q", c.next, c.old, got, c.want)
			}
		}
	})
}

func TestDescribeReadsTablesOfOtherMakers(t *testing.T) {
	// As in the existing tool's tables, the policy is accept and the last rule drops.
	const theirs = `table %s {
		%s
		chain OPENSHIFT {
			type filter hook input priority 1; policy accept;
			iif lo accept
			ct state established,related accept
			ip protocol icmp accept
			ip6 nexthdr ipv6-icmp accept
			tcp dport { 22, 6443, 30000-32767 } accept
			udp dport { 6081 } accept
			%s
		}
	}`
	for _, c := range []struct{ flags, last, mode string }{
		{"", `log prefix "firewall " drop`, "enforce"},
		{"", "limit rate 1/minute log prefix \"firewall \"\ndrop", "enforce"},
		{"", `counter drop comment "the rest"`, "enforce"},
		{"", "reject", "enforce"},
		{"", `log prefix "would drop "`, "audit"},
		{"flags dormant", "drop", "audit"},
	} {
		node := newHost(t)
		node.nft(fmt.Sprintf(theirs, table, c.flags, c.last))
		loaded := call(node, wire.List, "").Loaded
		if loaded.Mode() != c.mode {
			t.Errorf("%+v: got the mode %s", c, loaded.Mode())
		}
		expectOpen(t, loaded.Open(), "tcp/22 tcp/6443 tcp/30000-32767 udp/6081")
	}
}

func TestOnlyARuleThatPlainlyAcceptsOpensAPort(t *testing.T) {
	node := newHost(t)
	if mode := call(node, wire.List, "").Loaded.Mode(); mode != "none" {
		t.Errorf("without a table the mode is %s", mode)
	}
	node.nft("table " + table)
	if mode := call(node, wire.List, "").Loaded.Mode(); mode != "audit" {
		t.Errorf("without an input chain the mode is %s", mode)
	}
	node.nft("table " + table + ` {
		set admins { type ipv4_addr; }
		chain input {
			type filter hook input priority 1; policy drop;
			tcp dport 1 counter accept
			ip saddr @admins tcp dport 2 accept
			tcp dport != 3 accept
			tcp dport 4 drop
			tcp dport 5 limit rate 1/hour accept
			iifname "eth9" tcp dport 6 accept
			ip saddr != 10.0.0.0/8 tcp dport 7 accept
			tcp dport 8 log prefix "tcp dport 9 accept"
			tcp sport 10 accept
		}
	}`)
	loaded := call(node, wire.List, "").Loaded
	expectOpen(t, loaded.Open(), "tcp/1 tcp/2 tcp/6")
	for port, want := range map[uint16]bool{1: false, 2: true} {
		row := matrix.Flow{Protocol: matrix.TCP, Ports: matrix.Port(port)}
		if _, shut := loaded.Shuts(row, matrix.Everywhere()); shut != want {
			t.Errorf("%s shuts some out: %t", row, shut)
		}
	}
}

func TestDriftShowsWhatElseDiffers(t *testing.T) {
	inEveryMode(t, func(t *testing.T, _ string, opts ruleset.Options) {
		node := newHost(t)
		node.nft(rulesWith(t, opts, "tcp/22") + "insert rule " + table + " OPENSHIFT accept")
		found := rollout.Drift("a", "worker", call(node, wire.List, rulesWith(t, opts, "tcp/22 tcp/80"))).Findings
		if len(found) != 2 || !strings.Contains(found[1].Message, "extra:   accept") {
			t.Errorf("got %v", found)
		}
	})
}
