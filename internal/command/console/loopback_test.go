package console_test

import (
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/command/console"
	"github.com/commatrix-tests/commatrix-tests/internal/judge/survey"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

func loopback(t *testing.T) (*console.Loopback, *url.URL) {
	t.Helper()
	g := NewWithT(t)
	listener, err := console.ListenOnLoopback(t.Context(), "localhost:0")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = listener.Close() })
	address, err := url.Parse(listener.URL())
	g.Expect(err).NotTo(HaveOccurred())
	return listener, address
}

// The foreign names are only headers: these requests go straight to the handler.
func TestThePageIsForItsOwnUserAlone(t *testing.T) {
	g := NewWithT(t)
	var reads atomic.Int32
	client := &kube.Client{Config: standIn(t, func(http.ResponseWriter, *http.Request) bool {
		reads.Add(1)
		return false
	})}
	listener, own := loopback(t)
	_, other := loopback(t)
	inputs := console.Inputs{Surveyor: survey.Surveyor{Client: client}}
	handler, root := listener.Page(inputs.Fixed, options()), "http://"+own.Host

	for _, host := range []string{"site.example", "localhost.example", "127.0.0.1.example", "192.0.2.1"} {
		g.Expect(get(t, handler, "http://"+host+":"+own.Port()+own.Path)).To(refusedWith(403, "Host"))
	}
	for _, origin := range []string{"https://site.example", "null", "http://" + other.Host} {
		g.Expect(get(t, handler, own.String(), "Origin: "+origin)).To(refusedWith(403, "Origin"))
	}
	for _, path := range []string{"/", other.Path, own.Path[:10], matrixPath} {
		g.Expect(get(t, handler, root+path)).To(And(
			refusedWith(404, "the whole address"), Not(HaveHTTPBody(ContainSubstring(own.Path)))))
	}
	g.Expect(reads.Load()).To(BeZero())

	for _, host := range []string{own.Host, "localhost:8080", "[::1]"} {
		g.Expect(get(t, handler, "http://"+host+own.Path, "Origin: http://"+host)).To(And(
			HaveHTTPStatus(200), HaveHTTPBody(ContainSubstring("10250")),
			HaveHTTPHeaderWithValue("Referrer-Policy", "no-referrer")))
	}
}

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "8080", "127.0.0.1"} {
		_, err := console.ListenOnLoopback(t.Context(), address)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("is not a loopback address")), address)
	}
}
