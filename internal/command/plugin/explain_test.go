package plugin_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

func TestExplain(t *testing.T) {
	for question, want := range map[string][]string{
		"tcp/9100": {
			"tcp/9100 is closed on group master (1 node)\n  no object",
			"tcp/9100 is open on group worker (1 node)\n  tcp/9100: required; sources: 10.0.0.0/8, " +
				"with or without --restrict-sources\n    - pod: ",
			"DaemonSet meters/exporter", "operator meter-operator, namespace meters, pod exporter, container proxy",
		},
		"TCP/9101": {"tcp/9101 is closed on group worker", "tcp/9101: left out", "--listen=127.0.0.1:9101"},
		"udp/9100": {"udp/9100 is closed on group worker"},
		"30080":    {"30080 is open on group master", "tcp/30000-32767: optional", "udp/30000-32767", "cannot close it"},
		"vrrp":     {"vrrp is closed on group master"},
	} {
		got := must(t, onDump("explain", question)...).stdout
		for _, text := range want {
			NewWithT(t).Expect(got).To(ContainSubstring(text))
		}
	}
	NewWithT(t).Expect(run(t, "", onDump("explain", "ssh")...).err).To(MatchError(ContainSubstring("such as tcp/22")))
}

func TestExplainShowsAListenerWithoutARow(t *testing.T) {
	var got struct {
		Groups []struct {
			Group     string
			Open      bool
			Listeners []struct{ Reasons []struct{ Detail string } }
		}
	}
	g := NewWithT(t)
	r := must(t, onDump(append(savedSockets(t), "explain", "tcp/12345", "-o", "json")...)...)
	g.Expect(json.Unmarshal([]byte(r.stdout), &got)).To(Succeed())
	g.Expect(r.stdout).NotTo(ContainSubstring("null"))
	g.Expect(got.Groups).To(HaveEach(HaveField("Open", false)))
	g.Expect(got.Groups[0].Listeners[0].Reasons[0].Detail).To(MatchRegexp(`node m1 .* process "backup"`))
}
