package browser

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"k8s.io/apimachinery/pkg/util/wait"
)

// patience bounds each step, so that waiting for what never comes fails a test instead of hanging it.
const patience = 90 * time.Second

// Tab is one page. Its methods end the test on an error.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu               sync.Mutex
	errors, requests []string
}

// NewTab opens an empty tab of 1280 by 900 pixels for as long as the test lasts.
func (b *Browser) NewTab(t testing.TB) *Tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	t.Cleanup(closeTab)
	tab := &Tab{t: t, ctx: ctx}
	if err := chromedp.Listen(ctx, tab.note); err != nil {
		t.Fatalf("opening a tab: %v", err)
	}
	tab.Do(chromedp.EmulateViewport(1280, 900))
	return tab
}

// Open returns a new tab that has loaded an address.
func (b *Browser) Open(t testing.TB, url string) *Tab {
	t.Helper()
	tab := b.NewTab(t)
	tab.Do(chromedp.Navigate(url))
	return tab
}

func (tab *Tab) note(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			tab.requests = append(tab.requests, e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		tab.errors = append(tab.errors, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			tab.errors = append(tab.errors, strings.TrimSpace(e.Entry.Text+" "+e.Entry.URL))
		}
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" {
			var words []string
			for _, arg := range e.Args {
				words = append(words, string(arg.Value)+arg.Description)
			}
			tab.errors = append(tab.errors, strings.Join(words, " "))
		}
	}
}

// Errors returns the console's errors so far: uncaught exceptions, console.error, failed loads and refusals by a
// content security policy.
func (tab *Tab) Errors() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.errors)
}

// Requests returns the addresses that the page has asked for, its own first, but for data: URLs.
func (tab *Tab) Requests() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requests)
}

// Context is for chromedp's own functions, such as Call and Events.
func (tab *Tab) Context() context.Context { return tab.ctx }

// Do runs steps such as chromedp.Click and chromedp.WaitVisible.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	Run(tab, chromedp.Steps(steps...))
}

// Run returns the result of an action such as chromedp.Text.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatalf("in Chromium: %v\nits console's errors: %q", err, tab.Errors())
	}
	return result
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return Run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Download clicks an element, and returns the file that the browser then saves under a name.
func (tab *Tab) Download(selector, name string) []byte {
	tab.t.Helper()
	dir := tab.t.TempDir()
	if _, err := chromedp.CallBrowser(tab.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir,
	}); err != nil {
		tab.t.Fatal(err)
	}
	tab.Do(chromedp.Click(chromedp.CSS(selector)))
	var content []byte
	// Chromium may reserve the name with an empty file, until it has the whole content.
	saved := func(context.Context) (bool, error) {
		content, _ = os.ReadFile(filepath.Join(dir, name))
		return len(content) > 0, nil
	}
	if err := wait.PollUntilContextTimeout(tab.ctx, 50*time.Millisecond, patience, true, saved); err != nil {
		tab.t.Fatalf("%s was not saved: %v\nthe console's errors: %q", name, err, tab.Errors())
	}
	return content
}

// Screenshot returns the whole page as a PNG. If $ARTIFACT_DIR is set, it is also saved there under the name.
func (tab *Tab) Screenshot(name string) []byte {
	tab.t.Helper()
	const lossless = 100
	picture := Run(tab, chromedp.FullScreenshot(lossless))
	if dir := os.Getenv("ARTIFACT_DIR"); dir != "" {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			tab.t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644); err != nil {
			tab.t.Fatal(err)
		}
	}
	return picture
}
