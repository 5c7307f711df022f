package page

import (
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
)

func BenchmarkWritingFiveThousandRows(b *testing.B) {
	summary := madeUp(plain, manyMore)
	size := len(read(b, saved(b, summary)))
	for b.Loop() {
		if _, err := summary.HTML(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(size)/1e6, "MB")
}

// BenchmarkReadingFiveThousandRows also reports the processor time of the page's thread, up to the layout that follows
// each step. Unlike the clock's, it holds on a busy machine.
func BenchmarkReadingFiveThousandRows(b *testing.B) {
	chromium, address := browser.Start(b), "file://"+saved(b, madeUp(plain, manyMore))
	for name, script := range map[string]string{
		"load":   "",
		"filter": `words.value = words.value ? "" : "filler-4"; words.dispatchEvent(new Event("input"))`,
		"sort":   `document.querySelector("#table button").click()`,
	} {
		b.Run(name, func(b *testing.B) {
			tab, total := chromium.Open(b, address), 0.0
			_, err := chromedp.Call(tab.Context(), performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
			NewWithT(b).Expect(err).NotTo(HaveOccurred())
			for b.Loop() {
				before := threadSeconds(b, tab)
				if name == "load" {
					tab.Do(chromedp.Reload())
					before = 0 // the count starts again with each document
				}
				browser.Eval[int](tab, script+";document.body.offsetHeight")
				total += threadSeconds(b, tab) - before
			}
			b.ReportMetric(1000*total/float64(b.N), "cpu-ms/op")
		})
	}
}

func threadSeconds(b *testing.B, tab *browser.Tab) float64 {
	found, err := chromedp.Call(tab.Context(), performance.GetMetrics, cdp.Empty{})
	NewWithT(b).Expect(err).NotTo(HaveOccurred())
	for _, metric := range found.Metrics {
		if metric.Name == "ThreadTime" {
			return metric.Value
		}
	}
	b.Fatal("Chromium reports no ThreadTime")
	return 0
}
