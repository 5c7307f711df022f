package page

import (
	"bytes"
	"image/color"
	"image/png"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

func TestMain(m *testing.M) { program.Main(m) }

func TestInChromium(t *testing.T) {
	b := browser.Start(t)
	for name, test := range map[string]func(*testing.T, *browser.Browser){
		"the verdict comes first, and nothing is fetched": verdictFirst,
		"it is whole without a script":                    withoutScript,
		"the table filters":                               filters,
		"gaps, decisions, sources and any protocol":       gapsAndDecisions,
		"a keyboard does everything":                      byKeyboard,
		"marks differ by shape":                           withoutColour,
		"a number is a port, and a group is a group":      filtersByMeaning,
		"the filter is in the address":                    filterInAddress,
		"each group has its own owner":                    ownOwners,
		"our probes are not the cluster's traffic":        ownProbes,
		"a narrow window shows every column":              narrowWindow,
		"blank sources say anyone":                        blankSources,
		"a green run says what it rests on":               greenBasis,
		"the navigation reaches every section":            navigation,
		"serve and the report offer every format":         downloads,
		"a large file can be saved":                       largeDownload,
		"serve shows the present matrix":                  serveReloads,
		"the rows to add work as they are":                rowsToAdd,
		"the policy, and changes since a baseline":        policyAndChanges,
		"advice fits its finding":                         advice,
		"printing loses nothing":                          printsAll,
		"it prints":                                       prints,
		"5,000 rows":                                      manyRows,
		"hostile names stay text":                         hostileNames,
		"it works in Spyglass":                            inSpyglass,
	} {
		t.Run(name, func(t *testing.T) { test(t, b) })
	}
}

// visibleRows gives the group and the port of each row of the table that is shown.
const visibleRows = `[...document.querySelectorAll("#table tbody tr")].filter(row => row.checkVisibility())
	.map(row => row.cells[1].textContent + " " + row.querySelector("code").textContent)`

func rowsOf(tab *browser.Tab) []string { return browser.Eval[[]string](tab, visibleRows) }

func textOf(tab *browser.Tab, selector string) string {
	return browser.Eval[string](tab, `document.querySelector("`+selector+`").innerText`)
}

func open(t testing.TB, b *browser.Browser, more int) *browser.Tab {
	t.Helper()
	return b.Open(t, "file://"+saved(t, madeUp(plain, more)))
}

func verdictFirst(t *testing.T, b *browser.Browser) {
	g, tab := NewWithT(t), open(t, b, 0)
	g.Expect(textOf(tab, "main")).To(HavePrefix("Failed\n"))
	headings := browser.Eval[[]string](tab, `[...document.querySelectorAll("h2")].map(h => h.textContent)`)
	g.Expect(headings).To(Equal([]string{
		"The matrix may lack ports that the cluster needs: 1 gap", "What the verdict rests on", "What to do next",
		"The matrix, before the upgrade", "Who talks to whom", "Every row, and its evidence", "Closed on purpose",
		"The policy", "Changes since the baseline", "Differences from the document", "Across the upgrade", "Drops",
		"Audits", "Skipped, waived or not governed", "Every spec", "Downloads",
	}))
	g.Expect(textOf(tab, "#next li")).To(And(ContainSubstring("tcp/900 was reachable"), ContainSubstring("add this row")))
	g.Expect(tab.Requests()).To(ConsistOf(HavePrefix("file://")))
	g.Expect(tab.Errors()).To(BeEmpty())
	tab.Screenshot("report")

	tab.Do(chromedp.EmulateViewport(400, 800))
	g.Expect(browser.Eval[int](tab, "document.documentElement.scrollWidth")).To(BeNumerically("<=", 400))
}

func withoutScript(t *testing.T, b *browser.Browser) {
	g, tab := NewWithT(t), b.NewTab(t)
	_, err := chromedp.Call(tab.Context(), emulation.SetScriptExecutionDisabled,
		emulation.SetScriptExecutionDisabledParams{Value: true})
	g.Expect(err).NotTo(HaveOccurred())
	tab.Do(chromedp.Navigate("file://" + saved(t, madeUp(plain, 300))))

	g.Expect(rowsOf(tab)).To(HaveLen(308))
	g.Expect(browser.Eval[bool](tab, `[...document.querySelectorAll("input, select, button")]
		.some(control => control.checkVisibility())`)).To(BeFalse(), "no control that would do nothing")
	for section, texts := range map[string][]string{
		"#observed": {"tcp 10250", "As a list"},
		"#rows":     {"declared by exporter", "on node w1; not on node w2", "1 of 1 connection lost"},
		"#document": {"ours.csv", "tcp/900", "tcp/6443"},
		"#upgrade":  {"4.20 to 4.21", "tcp/9454", "the old rules close it", "Ports that are gone (1)"},
		"#drops":    {"the exporter's socket", "192.0.2.9", "a gap", "Harmless drops (1)"},
		"#audits":   {"the cloud admits", "sg-1"},
		"#limits":   {"no reboot command", "a known bug", "2030-01-01", "expired", "tcp/30000-32767", "a strange object"},
	} {
		for _, text := range texts {
			g.Expect(textOf(tab, section)).To(ContainSubstring(text))
		}
	}
}

func filters(t *testing.T, b *browser.Browser) {
	g, tab := NewWithT(t), open(t, b, 0)
	with := func(words, group, kind string) []string {
		return browser.Eval[[]string](tab, `{
			const pick = (id, text) => {
				const select = document.getElementById(id);
				select.selectedIndex = [...select.options].findIndex(option => option.text === text);
			};
			pick("group", "`+group+`"); pick("kind", "`+kind+`");
			const words = document.getElementById("words");
			words.value = "`+words+`"; words.dispatchEvent(new Event("input"));
		}`+visibleRows)
	}
	const all = "all rows"
	g.Expect(with("KUBELET", "all", all)).To(ConsistOf("master tcp/10250", "worker tcp/10250"))
	g.Expect(textOf(tab, "#shown")).To(Equal("2 of 8 rows match."))
	g.Expect(with("sshd  worker", "all", all)).To(ConsistOf("worker tcp/22"))
	g.Expect(with("sshd", "master", all)).To(ConsistOf("master tcp/22"))
	g.Expect(with("tcp/31080", "all", all)).To(ConsistOf("worker tcp/30000-32767"))
	g.Expect(with("udp/31080", "all", all)).To(BeEmpty())
	g.Expect(with("", "all", "those that fail the run")).To(ConsistOf("worker tcp/900"))
	g.Expect(with("", "all", "listeners without a row")).To(ConsistOf("worker tcp/7004"))
	g.Expect(with("", "all", "documented: no")).To(ConsistOf("master tcp/22", "worker tcp/900", "worker tcp/7004"))
	g.Expect(with("", "all", "probed: no")).To(ConsistOf("worker tcp/900"))
	g.Expect(with("", "master", "probed: not checked")).To(ConsistOf("master tcp/22", "master tcp/10250"))
	g.Expect(with("", "all", "used: yes")).To(ConsistOf("master tcp/10250", "worker tcp/10250"))
	g.Expect(with("", "all", all)).To(HaveLen(8))
}

// tabTo presses Tab until the focus is on an element, which must then show it.
func tabTo(t *testing.T, tab *browser.Tab, selector string) {
	t.Helper()
	for range 40 {
		if tab.Do(chromedp.KeyEvent(kb.Tab)); browser.Eval[bool](tab, "document.activeElement.matches(`"+selector+"`)") {
			outline := browser.Eval[string](tab, "getComputedStyle(document.activeElement).outlineStyle")
			NewWithT(t).Expect(outline).To(Equal("solid"))
			return
		}
	}
	t.Fatalf("Tab never reaches %s", selector)
}

func byKeyboard(t *testing.T, b *browser.Browser) {
	g, tab := NewWithT(t), open(t, b, 0)
	tabTo(t, tab, `a[href="#rows"]`)
	tab.Do(chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent("tcp"))
	g.Expect(browser.Eval[string](tab, `document.getElementById("words").value`)).To(Equal("tcp"))
	tab.Do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent(kb.ArrowDown))
	g.Expect(rowsOf(tab)).To(HaveEach(HavePrefix("worker ")))

	tabTo(t, tab, "th:first-child button")
	tab.Do(chromedp.KeyEvent(kb.Enter))
	g.Expect(rowsOf(tab)).To(Equal([]string{
		"worker tcp/22", "worker tcp/900", "worker tcp/7004", "worker tcp/10250", "worker tcp/30000-32767",
	}))
	tab.Do(chromedp.KeyEvent(" "))
	g.Expect(rowsOf(tab)[0]).To(Equal("worker tcp/30000-32767"))
	g.Expect(textOf(tab, "[aria-sort=descending]")).To(Equal("Port"))

	tabTo(t, tab, "th:nth-child(8) button")
	tab.Do(chromedp.KeyEvent(kb.Enter))
	g.Expect(rowsOf(tab)[0]).To(Equal("worker tcp/900"), "the failed probe comes first")

	tabTo(t, tab, "#drops summary")
	g.Expect(textOf(tab, "#drops")).NotTo(ContainSubstring("a broadcast"))
	tab.Do(chromedp.KeyEvent(kb.Enter))
	g.Expect(textOf(tab, "#drops")).To(ContainSubstring("a broadcast"))
}

// inkOf returns which pixels of an element differ from the first, whatever their colour.
func inkOf(t *testing.T, tab *browser.Tab, selector string) (ink [16][16]bool) {
	t.Helper()
	picture, err := png.Decode(bytes.NewReader(browser.Run(tab, chromedp.Screenshot(chromedp.CSS(selector)))))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	grey := func(x, y int) int { return int(color.GrayModel.Convert(picture.At(x, y)).(color.Gray).Y) }
	for y := range min(len(ink), picture.Bounds().Dy()) {
		for x := range min(len(ink), picture.Bounds().Dx()) {
			ink[y][x] = max(grey(x, y)-grey(0, 0), grey(0, 0)-grey(x, y)) > 48
		}
	}
	return ink
}

func withoutColour(t *testing.T, b *browser.Browser) {
	for _, forced := range []string{"none", "active"} {
		g, tab := NewWithT(t), open(t, b, 0)
		_, err := chromedp.Call(tab.Context(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{
				{Name: "forced-colors", Value: forced}, {Name: "prefers-color-scheme", Value: "dark"},
			},
		})
		g.Expect(err).NotTo(HaveOccurred())
		// Each mark is put alone on a square of one size.
		browser.Eval[bool](tab, `document.body.prepend(...[...document.querySelectorAll(".legend i")].map(mark => {
			const square = document.createElement("div");
			square.id = "mark-" + mark.className;
			square.style = "display: grid; place-items: center; width: 16px; height: 16px";
			square.append(mark.cloneNode());
			return square;
		})), true`)
		shapes := map[string][16][16]bool{"blank": {}}
		for _, class := range []string{"y", "p", "n", "u", "m"} {
			shape := inkOf(t, tab, "#mark-"+class)
			for other, seen := range shapes {
				differing := 0
				for i := range 16 * 16 {
					if shape[i/16][i%16] != seen[i/16][i%16] {
						differing++
					}
				}
				g.Expect(differing).To(BeNumerically(">=", 12), "%s and %s, forced colours: %s", class, other, forced)
			}
			shapes[class] = shape
		}
		if forced == "active" {
			tab.Screenshot("report-forced-colours")
		}
	}
}

// printed returns the text of a page on A4, with one space between words.
func printed(t *testing.T, tab *browser.Tab) string {
	t.Helper()
	prereq.Programs(t, "pdftotext")
	cmd := exec.CommandContext(t.Context(), "pdftotext", "-raw", "-", "-")
	cmd.Stdin = bytes.NewReader(browser.Run(tab, chromedp.PrintToPDF(chromedp.PDFPaper(chromedp.PaperA4))))
	out, err := cmd.Output()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return strings.Join(strings.Fields(string(out)), " ")
}

func prints(t *testing.T, b *browser.Browser) {
	g, text := NewWithT(t), printed(t, open(t, b, 230))
	g.Expect(text).To(HavePrefix("Failed"))
	g.Expect(text).To(ContainSubstring("declared by filler-230"), "rows that the screen holds back")
	g.Expect(text).To(ContainSubstring("a broadcast"), "what is folded")
	g.Expect(strings.Count(text, "Sources")).To(BeNumerically(">", 2), "each sheet repeats the headings")
	g.Expect(text).NotTo(Or(ContainSubstring("Show all"), ContainSubstring("an owner or")), "controls")
}

const manyMore = 5000 - 8

func manyRows(t *testing.T, b *browser.Browser) {
	g, tab := NewWithT(t), open(t, b, manyMore)
	g.Expect(textOf(tab, "#shown")).To(Equal("5000 of 5000 rows match."))
	g.Expect(rowsOf(tab)).To(HaveLen(200))
	sort := chromedp.Click(chromedp.CSS("#table th:first-child button"))
	tab.Do(sort, sort)
	g.Expect(rowsOf(tab)[0]).To(Equal("worker udp/4992"))

	tab.Do(chromedp.SendKeys(chromedp.ID("words"), "filler-4"))
	tab.Do(chromedp.Click(chromedp.ID("all")))
	g.Expect(rowsOf(tab)).To(HaveLen(1 + 10 + 100 + 993))
	g.Expect(tab.Errors()).To(BeEmpty())
}
