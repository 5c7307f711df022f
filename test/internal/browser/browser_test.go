package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/browser"
)

// Other tests require that a page has no errors and makes no requests, which means nothing unless those are seen.
func TestATabSeesErrorsAndRequests(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `<!DOCTYPE html><title>one</title><img src="/absent.png">
			<script>console.error("logged"); throw new Error("thrown")</script>`)
	}))
	defer server.Close()

	tab := browser.Start(t).Open(t, server.URL)
	g.Expect(browser.Eval[string](tab, "Promise.resolve(document.title)")).To(Equal("one"))
	g.Expect(tab.Requests()).To(ContainElements(server.URL+"/", server.URL+"/absent.png"))
	g.Eventually(tab.Errors, "30s").Should(ContainElements(
		ContainSubstring("logged"), ContainSubstring("thrown"), ContainSubstring("absent.png")))
	g.Expect(tab.Screenshot("browser")).To(HavePrefix("\x89PNG"))
}
