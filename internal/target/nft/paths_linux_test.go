package nft_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// beside returns synthetic rules that admit SSH alone, and one more chain.
func beside(hook, rules string) string {
	return fmt.Sprintf(`table inet t {
	chain c { type filter hook input priority 0; policy drop; ct state established accept; tcp dport 22 accept; }
	chain more { type filter hook %s; %s; }
}`, hook, rules)
}

func TestTranslatedRowsAreJudgedAsEachChainSeesThem(t *testing.T) {
	const (
		before, during, after = "prerouting priority -150", "prerouting priority -100", "prerouting priority 0"
		forward               = "forward priority 0"
		ssh                   = "policy drop; tcp dport 22 accept; "
		open                  = ssh + "ct state established accept; "
		missing, unknown      = "missing master tcp/30080", "unknown master tcp/30080"
	)
	k, c := newKernel(t), caseOf(false, "master tcp/22", "master tcp/30080 nat")
	c.Options.Interfaces = []string{"eth0"}
	for _, test := range []struct{ hook, rules, want string }{
		{before, open + "tcp dport 30080 accept", ""},
		{before, open + "ct status dnat accept", missing},
		{before, ssh + "tcp dport 30080 ct state new accept", missing},
		{before, ssh + "tcp dport 30080 ct state new accept; ct status dnat accept", ""},
		{during, open + "tcp dport 30080 accept", unknown},
		{during, open + "ct status dnat accept", unknown},
		{after, open + "tcp dport 30080 accept", unknown},
		{after, open + "meta l4proto . th dport { tcp . 30080 } accept", unknown},
		{after, open + "tcp dport vmap { 30080 : accept }", unknown},
		{after, open + "ip daddr 10.0.1.0/24 accept", unknown},
		{after, open + "fib daddr type local accept", unknown},
		{after, open + "ct status dnat accept", ""},
		{after, "ct status dnat drop", missing},
		{after, "tcp dport 8080 drop", unknown},
		{after, "udp dport 8080 drop", ""},
		{forward, "policy drop", unknown},
		{forward, "ct status dnat drop", unknown},
		{forward, "policy drop; ct state established accept; tcp dport 30080 accept", unknown},
		{forward, "policy drop; iifname eth0 accept", unknown},
		{forward, "policy drop; ct status dnat accept", ""},
	} {
		found := c.Audit(t, k.load(beside(test.hook, test.rules)).Dump()).Findings
		if got := strings.Join(brief(found), ","); got != test.want {
			t.Errorf("%s, %s: got %q, want %q: %+v", test.hook, test.rules, got, test.want, found)
		}
	}
}

func TestARowWithBothPathsIsJudgedOnBoth(t *testing.T) {
	k, c := newKernel(t), caseOf(false, "master tcp/22", "master tcp/22 nat")
	found := c.Audit(t, k.load(beside("prerouting priority 0", "ct status dnat drop")).Dump()).Findings
	targettest.Expect(t, found, "missing master tcp/22 0.0.0.0/0")
	found = c.Audit(t, k.load(beside("prerouting priority -150", "tcp dport 22 drop")).Dump()).Findings
	targettest.Expect(t, found, "missing master tcp/22 0.0.0.0/0")
}

func TestRepliesMustBeAbleToLeave(t *testing.T) {
	const output, missing, unknown = "output priority 0", "missing master tcp/22", "unknown master tcp/22"
	k, c := newKernel(t), caseOf(true, "master tcp/22 any")
	for _, test := range []struct{ hook, rules, want string }{
		{output, "policy drop", missing},
		{"postrouting priority 0", "policy drop", missing},
		{output, "ct state established drop", missing},
		{output, "tcp sport 22 drop", missing},
		{output, "ip daddr 10.0.0.0/8 reject", missing},
		{output, "tcp flags syn drop", missing},
		{output, "policy drop; oif lo accept; ct state new accept", missing},
		{output, "policy drop; tcp dport 22 accept", unknown},
		{output, "meta mark 1 accept; drop", unknown},
		{output, "policy drop; ct state established accept", ""},
		{output, "policy drop; tcp sport 22 accept", ""},
		{output, "policy drop; ip saddr 10.0.1.0/24 accept", ""},
		{output, "ip daddr 127.0.0.0/8 drop", ""},
		{output, "tcp dport 25 drop", ""},
		{"forward priority 0", "policy drop", ""},
	} {
		v := c.Audit(t, k.load(beside(test.hook, test.rules)).Dump())
		if got := strings.Join(brief(v.Findings), ","); got != test.want {
			t.Errorf("%s, %s: got %q, want %q: %+v", test.hook, test.rules, got, test.want, v.Findings)
		}
		if !strings.Contains(strings.Join(v.Warnings, "\n"), "inet t more") {
			t.Errorf("%s, %s: no warning names the chain: %q", test.hook, test.rules, v.Warnings)
		}
	}
	NewWithT(t).Expect(c.Audit(t, k.load(beside(output, "counter accept")).Dump()).Warnings).To(BeEmpty())
	NewWithT(t).Expect(c.Audit(t, k.load(beside(output, "drop")).Dump()).Findings).To(HaveExactElements(And(
		HaveField("Kind", matrix.Missing), HaveField("Message", MatchRegexp("^for its replies, .* of inet t more")))))
}

// proxy is synthetic, in the shape of kube-proxy's filter chains on the forward and output hooks.
const proxy = `
table ip kube-proxy {
	set cluster-ips { type ipv4_addr; elements = { 10.96.0.1 } }
	chain reject-chain { reject; }
	map no-endpoint-services {
		type ipv4_addr . inet_proto . inet_service : verdict
		elements = { 10.96.0.9 . tcp . 80 : goto reject-chain }
	}
	chain endpoints-check { ip daddr . meta l4proto . th dport vmap @no-endpoint-services; }
	chain cluster-ips-check { ip daddr @cluster-ips reject; ip daddr 10.96.0.0/16 drop; }
	chain filter-forward {
		type filter hook forward priority -110
		ct state new jump endpoints-check
		ct state new jump cluster-ips-check
	}
	chain filter-output { type filter hook output priority -110; ct state new jump endpoints-check; }
	chain filter-output-post-dnat { type filter hook output priority -90; ct state new jump cluster-ips-check; }
	chain nat-postrouting { type nat hook postrouting priority 100; meta mark 0x4000 masquerade; }
}`

func TestAServiceProxysChainsOnlyWarn(t *testing.T) {
	k, c := newKernel(t), caseOf(false, "master tcp/22", "master tcp/30080 nat")
	v := c.Audit(t, k.load(beside("output priority 0", "counter")+proxy).Dump())
	targettest.Expect(t, v.Findings)
	NewWithT(t).Expect(v.Warnings).To(HaveExactElements(And(ContainSubstring("filter-forward"),
		ContainSubstring("filter-output,"), Not(ContainSubstring("nat-postrouting")))))
}
