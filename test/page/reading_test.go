package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
)

// add gives a run's matrix a row of an owner.
func add(run *report.Summary, row, namespace, pod string) {
	flow := targettest.Matrix(row).Flows()[0]
	flow.Reasons = []matrix.Reason{{Owner: matrix.Owner{Namespace: namespace, Pod: pod}}}
	run.Facts.Survey.Matrix = run.Facts.Survey.Matrix.Union(matrix.New(flow))
}

// green returns a run that passed the validation and firewall suites.
func green() *report.Summary {
	run := madeUp(plain, 0)
	run.Specs = []report.Result{
		{Name: "holds", Phase: "validation", State: report.Passed}, {Name: "drops", Phase: "firewall", State: report.Passed},
	}
	run.Waivers, run.Facts.Upgrade, run.Facts.Drops[0].Drops = nil, nil, nil
	run.Facts.Survey.Matrix = run.Facts.Survey.Matrix.WithGaps()
	return run
}

func ownOwners(t *testing.T, b *browser.Browser) {
	run := madeUp(plain, 0)
	add(run, "master tcp/8443", "system", "haproxy")
	add(run, "worker tcp/8443", "system", "router")
	add(run, "master tcp/9100", "monitoring", "exporter")
	add(run, "worker tcp/9100", "team", "exporter")
	lines := browser.Eval[[]string](b.Open(t, "file://"+saved(t, run)), `[...document.querySelectorAll(".panel tbody tr")]
		.map(row => row.cells[0].innerText + ": " + [...row.cells].slice(1).map(cell => cell.colSpan).join(""))`)
	const master, worker, both = "111115", "511111", "1111111111" // five marks, or one blank cell in their place
	NewWithT(t).Expect(lines).To(ContainElements(
		"tcp/8443 haproxy: "+master, "tcp/8443 router: "+worker, "tcp/22 sshd: "+both,
		"tcp/9100 monitoring/exporter: "+master, "tcp/9100 team/exporter: "+worker))
}

func ownProbes(t *testing.T, b *browser.Browser) {
	run := green()
	run.Facts.Drops[0].Probes = []page.Drop{{Port: "udp/9999", Sources: []string{"192.0.2.1"}, Packets: 3}}
	run.Facts.Usage.OwnPorts = []uint16{9999, 30320}
	for _, to := range targettest.Matrix("worker udp/9999", "worker tcp/30320").Flows() {
		run.Facts.Usage.Talks = append(run.Facts.Usage.Talks, page.Talk{Peer: "master", To: to})
	}
	g, tab := NewWithT(t), b.Open(t, "file://"+saved(t, run))
	g.Expect(textOf(tab, "#drops")).To(MatchRegexp(`(?s)Our own probes \(1\).*udp/9999\s+w1\s+192.0.2.1\s+3\s+our own`))
	g.Expect(browser.Eval[string](tab, `document.querySelector("#observed svg").textContent`)).
		To(And(ContainSubstring("tcp 10250"), Not(ContainSubstring("9999")), Not(ContainSubstring("30320"))))
	g.Expect(textOf(tab, "#observed")).To(ContainSubstring("are not drawn. They used tcp/30320, udp/9999."))
	tab.Do(chromedp.Navigate(browser.Eval[string](tab, "location.href") + "?show=used-yes"))
	g.Expect(rowsOf(tab)).To(ConsistOf("master tcp/10250", "worker tcp/10250"), "our pods did not use the node ports")
}

func narrowWindow(t *testing.T, b *browser.Browser) {
	run := madeUp(plain, 0)
	for _, name := range []string{"edge", "infra", "storage"} { // five make the widest panel
		run.Facts.Survey.Groups = append(run.Facts.Survey.Groups, derive.Group{Name: name, Nodes: []string{name}})
	}
	g, tab := NewWithT(t), b.Open(t, "file://"+saved(t, run))
	tab.Do(chromedp.EmulateViewport(640, 900))
	g.Expect(browser.Eval[[]string](tab, `[...document.querySelectorAll("th, td, a, input, select, button, svg")]
		.filter(e => e.checkVisibility()).filter(e => {
			const box = e.getBoundingClientRect();
			return box.right > document.documentElement.clientWidth || box.width < 10;
		}).map(e => e.outerHTML)`)).To(BeEmpty())
	g.Expect(browser.Eval[float64](tab, `document.querySelector("#table td:last-child").offsetWidth`)).
		To(BeNumerically(">", 300), "the evidence has room")
	g.Expect(filterBy(tab, "etcd")).To(ConsistOf("master tcp/2379"))
	g.Expect(filterBy(tab, "tcp")).To(HaveLen(8))
	tab.Screenshot("report-narrow")
}

func blankSources(t *testing.T, b *browser.Browser) {
	run := madeUp(plain, 0)
	add(run, "worker tcp/8443", "system", "router")
	sources := browser.Eval[map[string]string](b.Open(t, "file://"+saved(t, run)), `Object.fromEntries(
		[...document.querySelectorAll("#table tbody tr")]
			.map(r => [r.querySelector("code").innerText, r.cells[3].innerText]))`)
	NewWithT(t).Expect(sources).To(And(HaveKeyWithValue("tcp/8443", "anyone"), HaveKeyWithValue("tcp/22", "cluster"),
		HaveKeyWithValue("tcp/7004", "not decided")))
}

func greenBasis(t *testing.T, b *browser.Browser) {
	run := green()
	run.Facts.Probes = []page.Probe{{Node: "m1", Port: 2379, Arrived: 1}, {Node: "w1", Port: 22}, {Node: "w2", Port: 22}}
	rows := run.Facts.Document.Matrix.Flows()
	for i := range 2 {
		rows[i].Reasons = []matrix.Reason{{Evidence: matrix.Inferred}}
	}
	run.Facts.Document.Matrix = matrix.New(rows...)
	delete(run.Facts.Survey.Readings, "w2")
	g, tab := NewWithT(t), b.Open(t, "file://"+saved(t, run))
	tab.Do(chromedp.EmulateViewport(1280, 600))
	g.Expect(textOf(tab, "h1")).To(Equal("Passed"))
	for _, text := range []string{
		"Ran: validation (1 spec), firewall (1 spec). Not run: perimeter, e2e, upgrade.", "Gaps\nNone",
		"Read on 2 of 3 nodes", "Not provable\ntcp/22: on some node", "ours.csv. Of its 6 rows, 2 are inferred",
	} {
		g.Expect(textOf(tab, "#basis")).To(ContainSubstring(text))
	}
	g.Expect(browser.Eval[bool](tab, `document.getElementById("basis").getBoundingClientRect().bottom < innerHeight`)).
		To(BeTrue(), "on the first screen")
	tab.Screenshot("report-green")
}

func navigation(t *testing.T, b *browser.Browser) {
	run := madeUp(plain, 0)
	run.Facts.Undecided = targettest.Matrix("worker vrrp")
	for _, path := range []string{saved(t, run), saved(t, &report.Summary{Error: "no cluster"}), generated(t, "html")} {
		g, tab := NewWithT(t), b.Open(t, "file://"+path)
		sections := browser.Eval[[]string](tab, `[...document.querySelectorAll("section")].map(s => "#" + s.id)`)
		g.Expect(browser.Eval[[]string](tab, `[...document.querySelectorAll("nav a")].map(a => a.hash)`)).To(Equal(sections))
		for _, section := range sections {
			tab.Do(chromedp.Click(chromedp.CSS(`nav a[href="` + section + `"]`)))
			g.Eventually(func() float64 {
				return browser.Eval[float64](tab, `document.querySelector(":target").getBoundingClientRect().top`)
			}, "30s").Should(BeNumerically("~", 440, 441), section)
		}
	}
}

func printsAll(t *testing.T, b *browser.Browser) {
	const owner = "an-owner-whose-name-is-far-too-long-for-the-label-of-a-panel"
	run := madeUp(plain, 0)
	add(run, "worker tcp/8443", "system", owner)
	for i := range 30 {
		to := targettest.Matrix(fmt.Sprint("worker udp/", 40001+i)).Flows()[0]
		run.Facts.Usage.Talks = append(run.Facts.Usage.Talks, page.Talk{Peer: "master", To: to})
	}
	g, tab := NewWithT(t), b.Open(t, "file://"+saved(t, run))
	paper := strings.ReplaceAll(printed(t, tab), " ", "")
	texts := browser.Eval[[]string](tab, `{
		const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), texts = [];
		while (walker.nextNode()) {
			if (!walker.currentNode.parentElement.closest("nav, #filters, #all, #framed, [hidden], th span")) {
				texts.push(walker.currentNode.data.replace(/\s/g, ""));
			}
		}
		texts}`)
	g.Expect(texts).To(ContainElement(ContainSubstring("40030")), "the ports that the diagram has no room for")
	g.Expect(slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(paper, text) })).To(BeEmpty())
	g.Expect(strings.Count(paper, owner)).To(BeNumerically(">=", 2), "in the picture, and in the table")
	g.Expect(browser.Eval[int](tab, `document.querySelectorAll("details[open]").length`)).To(BeZero(), "folded again")

	filterBy(tab, "etcd")
	g.Expect(printed(t, tab)).To(ContainSubstring("1 of 9 rows match. Filtered by: etcd"))
}
