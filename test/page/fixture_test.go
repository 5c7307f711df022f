package page

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/node/inventory"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/waiver"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// madeUp returns a red run with something in every section. Each name and message in it passes through name.
//
// Its rows are tcp/22, 2379 and 10250 on master, and on worker tcp/22, 900, 10250 and 30000-32767, the stray listener
// tcp/7004, and as many more from udp/1 on as are asked for. It denies tcp/111, and has a gap.
func madeUp(name func(string) string, more int) *report.Summary {
	master, worker, m1, w1, w2 := name("master"), name("worker"), name("m1"), name("w1"), name("w2")
	sources, _ := matrix.ParseSources("cluster")
	row := func(group, port, owner string) matrix.Flow {
		flow, _ := matrix.ParseFlow(port)
		flow.Group, flow.Reasons = group, []matrix.Reason{{
			Owner: matrix.Owner{
				Namespace: name("system"), Service: name("metrics"), Pod: name(owner), Container: name("main"),
				Operator: name("add-on"),
			},
			Evidence: matrix.FromPod, Path: matrix.PathHost, Sources: sources, Detail: name("declared by " + owner),
		}}
		return flow
	}
	lost, nodePorts := row(worker, "tcp/900", "exporter"), row(worker, "tcp/30000-32767", "node ports")
	nodePorts.Reasons[0].Path = matrix.PathNAT
	open := []matrix.Flow{
		row(master, "tcp/22", "sshd"), row(master, "tcp/2379", "etcd"), row(master, "tcp/10250", "kubelet"),
		row(worker, "tcp/22", "sshd"), row(worker, "tcp/10250", "kubelet"), nodePorts,
	}
	for i := range more {
		open = append(open, row(worker, fmt.Sprint("udp/", i+1), fmt.Sprint("filler-", i+1)))
	}
	listening := func(ports ...uint16) inventory.Reading {
		reading := inventory.Reading{Raw: map[matrix.Protocol]string{matrix.TCP: ""}}
		for _, port := range ports {
			reading.Sockets = append(reading.Sockets, inventory.Socket{
				Protocol: matrix.TCP, Address: netip.IPv4Unspecified(), Port: port,
				Processes: []inventory.Process{{Name: name("httpd"), PID: 7}},
			})
		}
		return reading
	}
	deny := row(worker, "tcp/111", "rpcbind")
	deny.Denied = true
	survey := func(rows ...matrix.Flow) *judge.Survey {
		return &judge.Survey{
			Result: &derive.Result{
				Matrix: matrix.New(open...).Union(matrix.New(append(rows, deny)...)).
					WithGaps(matrix.Gap{Kind: matrix.GapKind(name("damaged-file")), Message: name("pods.json is cut off")}),
				Warnings: []string{name("a strange object")}, Overruled: matrix.New(row(worker, "tcp/111", "rpcbind")),
				LeftOut: matrix.New(row(worker, "tcp/4194", "dead")),
				Groups:  []derive.Group{{Name: master, Nodes: []string{m1}}, {Name: worker, Nodes: []string{w1, w2}}},
			},
			Profile: cluster.Profile{Release: name("4.20"), NodePorts: nodePorts.Ports},
			Readings: map[string]inventory.Reading{
				m1: listening(22, 2379, 10250), w1: listening(900, 7004, 10250), w2: listening(10250),
			},
		}
	}
	doc := &documented.Document{
		Name: name("ours.csv"), Notes: []string{name("a note")},
		Matrix: matrix.New(append(open[1:len(open):len(open)], row(master, "tcp/6443", "apiserver"))...),
	}
	closed := matrix.NewFinding(matrix.Missing, lost, name("tcp/900 was reachable")+"\n  "+name("add this row"))
	closed.Rule = name("sg-1")
	download := func(w io.Writer) error {
		_, err := io.WriteString(w, "table inet commatrix {}")
		return err
	}
	found := finding.Verdict{
		Findings: []matrix.Finding{closed}, Warnings: []string{name("a warning")}, Notes: []string{name("a remark")},
	}
	grounds := waiver.Grounds{Reason: name("a known bug"), Link: name("https://b.example/?a&b"), Expires: "2030-01-01"}
	return &report.Summary{
		Version: name("v1"),
		Cluster: report.Cluster{Server: name("https://api.example"), Release: name("4.20"), Nodes: []string{m1, w1, w2}},
		Specs: []report.Result{
			{Name: name("holds"), State: report.Passed, Waived: []waiver.Waived{{Finding: closed, Waiver: grounds}}},
			{Name: name("is reachable"), State: report.Failed, Message: closed.Message, Verdict: found, Checked: true},
			{Name: name("the cloud admits"), Phase: "perimeter", State: report.Failed, Verdict: found, Message: name("no")},
			{Name: name("reboots"), State: report.Skipped, Message: name("no reboot command")},
		},
		Waivers: []waiver.Outcome{{Grounds: grounds, Status: waiver.Expired}},
		Facts: page.Facts{
			Survey: survey(lost), Document: doc, Rules: &page.Rules{Open: matrix.New(open...)},
			Probes: []page.Probe{{Node: w1, Port: 900, Lost: 1}, {Node: m1, Port: 2379, Arrived: 1}},
			Drops: []page.NodeDrops{{Node: w1, Doubts: []string{name("a gap")}, Drops: []page.Drop{
				{Port: "tcp/900", Sources: []string{"192.0.2.9"}, Packets: 3, Victim: name("the exporter's socket")},
				{Port: "udp/137", Sources: []string{"192.0.2.8"}, Packets: 1, Harmless: name("a broadcast")},
			}}},
			Usage: &page.Usage{
				Whole: func(string) bool { return true },
				Talks: []page.Talk{{Peer: master, To: open[4]}, {Peer: worker, To: open[2]}},
			},
			Baseline: &page.Baseline{Name: name("last-week"), Matrix: matrix.New(open...)},
			Downloads: []page.Download{
				{Format: "nft", Kind: page.OfNodes, Files: []page.File{{Name: "worker.nft", Print: download}}},
				{Format: "mc", Kind: page.OfNodes, Refusal: name("no pool")},
				{Format: "aws", Kind: page.OfTargets, Failures: []string{name("too many")}, Notes: []string{name("so")}},
			},
			Upgrade: &page.Upgrade{
				From: name("4.20"), To: name("4.21"), Survey: survey(row(master, "tcp/9454", "newcomer")), Document: doc,
			},
		},
	}
}

func plain(name string) string { return name }

// saved writes a run's reports, and returns the path of its page.
func saved(t testing.TB, summary *report.Summary) string {
	t.Helper()
	dir := t.TempDir()
	NewWithT(t).Expect(summary.Save(dir)).To(Succeed())
	return filepath.Join(dir, report.PageName)
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(content)
}
