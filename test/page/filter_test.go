package page

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
)

// filterBy types words in place of those in the box, and returns the rows that are left.
func filterBy(tab *browser.Tab, words string) []string {
	browser.Eval[bool](tab, `document.getElementById("words").select(), true`)
	tab.Do(chromedp.SendKeys(chromedp.ID("words"), words))
	return rowsOf(tab)
}

func filtersByMeaning(t *testing.T, b *browser.Browser) {
	run := madeUp(plain, 0)
	survey := run.Facts.Survey
	survey.Matrix = survey.Matrix.Union(targettest.Matrix("worker tcp/80", "worker tcp/8080", "master tcp/22623",
		"master tcp/9100 worker", "worker udp/9000-9999", "worker vrrp", "worker ip/253"))
	g, tab := NewWithT(t), b.Open(t, "file://"+saved(t, run))
	for words, want := range map[string][]string{
		"80":                 {"worker tcp/80"},
		"tcp/22":             {"master tcp/22", "worker tcp/22"},
		"9100":               {"master tcp/9100", "worker udp/9000-9999"},
		"9100/TCP":           {"master tcp/9100"},
		"udp":                {"worker udp/9000-9999"},
		"workers 9100":       {"worker udp/9000-9999"},
		"worker 9100":        {"worker udp/9000-9999"},
		`"worker" tcp:9100`:  {"master tcp/9100"},
		"control-plane sshd": {"master tcp/22"},
		"80, 8080":           {"worker tcp/80", "worker tcp/8080"},
		"8000-9000":          {"worker tcp/8080", "worker udp/9000-9999"},
		"vrrp ip/253":        {},
		"VRRP":               {"worker vrrp"},
		"ip/253":             {"worker ip/253"},
		"111":                {},
	} {
		g.Expect(filterBy(tab, words)).To(ConsistOf(want), words)
	}
	g.Expect(filterBy(tab, "workers")).To(And(HaveLen(10), HaveEach(HavePrefix("worker "))))
	filterBy(tab, "111")
	g.Expect(textOf(tab, "#shown")).To(ContainSubstring("Under “Closed on purpose”, 1 of 1 match"))
	g.Expect(tab.Errors()).To(BeEmpty())
}

func filterInAddress(t *testing.T, b *browser.Browser) {
	g, tab := NewWithT(t), b.Open(t, "file://"+saved(t, madeUp(plain, 0))+"?signature=kept")
	address := func() string { return browser.Eval[string](tab, "location.href") }
	// shown is the controls, and then the rows.
	shown := func() string {
		return fmt.Sprint(browser.Eval[string](tab, `["words", "group", "kind"].map(id => document.getElementById(id))
			.map(control => control.selectedOptions?.[0].text ?? control.value).join("|")`), rowsOf(tab))
	}
	const want = "tcp/22|worker|documented: yes[worker tcp/22]"
	filterBy(tab, "tcp/22")
	tab.Do(chromedp.SendKeys(chromedp.ID("group"), "w"), chromedp.SendKeys(chromedp.ID("kind"), "d"))
	g.Expect(shown()).To(Equal(want))
	filtered := address()
	g.Expect(filtered).To(HaveSuffix("?signature=kept&filter=tcp%2F22&group=worker&show=documented-yes"))

	tab.Do(chromedp.Click(chromedp.CSS(`nav a[href="#drops"]`)))
	g.Eventually(address, "30s").Should(Equal(filtered + "#drops"))
	g.Expect(filterBy(tab, "kubelet")).To(ConsistOf("worker tcp/10250"))
	browser.Eval[bool](tab, "history.back(), true")
	g.Eventually(shown, "30s").Should(Equal(want), "back from a section")

	tab.Do(chromedp.Navigate("about:blank"))
	browser.Eval[bool](tab, "setTimeout(() => history.back()), true")
	tab.Do(chromedp.WaitVisible(chromedp.ID("words")))
	g.Eventually(shown, "30s").Should(Equal(want), "back from another page")

	tab = b.Open(t, filtered)
	g.Expect(shown()).To(Equal(want), "in a colleague's browser")
	tab = b.Open(t, "file://"+saved(t, madeUp(plain, 0))+"?filter=etcd&group=gone&show=:has(")
	g.Expect(shown()).To(Equal("etcd|all|all rows[master tcp/2379]"), "choices that the page lacks are dropped")
	g.Expect(tab.Errors()).To(BeEmpty())
}
