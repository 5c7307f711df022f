package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/command/format"
	"github.com/commatrix-tests/commatrix-tests/internal/output/page"
)

// Loopback shows the matrix to the user who started it, and to nobody else.
type Loopback struct {
	net.Listener
	// secret is the page's path, and keeps out the machine's other users. A cookie would not: browsers send one to
	// every port of its host, and so to those users' servers.
	secret string
}

// ListenOnLoopback refuses any other address. It looks up no name.
func ListenOnLoopback(ctx context.Context, address string) (*Loopback, error) {
	if port, found := strings.CutPrefix(address, "localhost:"); found {
		address = "127.0.0.1:" + port
	}
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address and port, such as 127.0.0.1:8080: the page is made with "+
			"your own credentials, so it is for this machine alone", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &Loopback{listener, "/" + rand.Text()}, nil
}

// URL returns the page's address.
func (l *Loopback) URL() string { return "http://" + l.Addr().String() + l.secret }

// Page returns the handler, which reads the cluster afresh for every request.
func (l *Loopback) Page(from Source, opts Options) http.Handler {
	reader := newReader(opts)
	return guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := l.admit(r)
		if err == nil {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			err = reader.answer(r.Context(), w, from, func(found format.Subject) ([]byte, error) {
				found.Downloads, found.Served = format.ForPage(found), true
				return page.Render(found.Page)
			})
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
		}
	}))
}

func (l *Loopback) admit(r *http.Request) error {
	origin := r.Header.Get("Origin")
	switch {
	case !namesLoopback(r.Host): // a site whose name was made to resolve to loopback
		return refuse(http.StatusForbidden, "the Host header is not this server's")
	case origin != "" && origin != "http://"+r.Host:
		return refuse(http.StatusForbidden, "the Origin header is not this server's")
	case subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(l.secret)) != 1:
		return refuse(http.StatusNotFound, "open the whole address that \"oc commatrix serve\" printed")
	case r.Method != http.MethodGet:
		return refuse(http.StatusMethodNotAllowed, "the page can only be read")
	}
	return nil
}

// namesLoopback takes any port, since a tunnel such as "ssh -L" may give the page another.
func namesLoopback(hostAndPort string) bool {
	host, _, err := net.SplitHostPort(hostAndPort)
	if err != nil {
		host = strings.Trim(hostAndPort, "[]")
	}
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
