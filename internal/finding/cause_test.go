package finding_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func found(kind matrix.FindingKind, group, port, rule, rest string) matrix.Finding {
	flow, _ := matrix.ParseFlow(port)
	flow.Group = group
	f := matrix.NewFinding(kind, flow, port+" on "+group+" "+rest)
	f.Rule = rule
	return f
}

func TestFindingsOfOneRuleAndCauseAreSaidOnce(t *testing.T) {
	const open = "is open to 10.0.0.0/8: wide allows it"
	NewWithT(t).Expect(finding.ByCause([]matrix.Finding{
		found(matrix.Excess, "worker", "tcp/81-90", "wide", open),
		found(matrix.Excess, "master", "udp/53", "other", "is open to 10.0.0.0/8: other allows it"),
		found(matrix.Excess, "worker", "tcp/80", "wide", open),
		found(matrix.Excess, "master", "tcp/80-90", "wide", open),
		found(matrix.Excess, "master", "esp", "wide", open),
		{Kind: matrix.Unknown, Message: "a gap"},
		{Kind: matrix.Unknown, Message: "another gap"},
	})).To(Equal([]finding.Cause{
		{Kind: matrix.Excess, Rule: "wide", Message: "each of these " + open, Where: []string{
			"on master: esp", "on master, worker: tcp/80-90",
		}},
		{Kind: matrix.Excess, Rule: "other", Message: "udp/53 on master is open to 10.0.0.0/8: other allows it"},
		{Kind: matrix.Unknown, Rule: "", Message: "a gap"},
		{Kind: matrix.Unknown, Rule: "", Message: "another gap"},
	}))
}

func TestACauseStillSaysWhoBreaks(t *testing.T) {
	var findings []matrix.Finding
	for port, owner := range map[string]string{"tcp/2379": "etcd", "tcp/2380": "etcd", "tcp/2381": "metrics"} {
		row := port + " (" + owner + ")"
		f := found(matrix.Missing, "master", port, "the row for "+port, "is closed: that breaks "+row)
		f.NeededBy = row
		findings = append(findings, f)
	}
	NewWithT(t).Expect(finding.ByCause(findings)).To(ConsistOf(HaveField("String()",
		"each of these is closed: that breaks a row\n  on master: tcp/2379-2380 (etcd), tcp/2381 (metrics)")))
}
