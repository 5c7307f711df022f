package console

import (
	"bufio"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// serve runs "oc commatrix serve" on loopback, and returns its address. It must stop well when the test ends.
func serve(t *testing.T, c cluster, args ...string) *url.URL {
	t.Helper()
	g := NewWithT(t)
	cmd := program.Command([]string{"KUBECONFIG=" + c.Kubeconfig}, program.Build(t, "oc-commatrix"),
		append([]string{"serve"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cmd.Start()).To(Succeed())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // Wait tells of one that has ended already
		g.Expect(cmd.Wait()).To(Succeed(), stderr.String)
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	g.Expect(err).NotTo(HaveOccurred())
	address, err := url.Parse(strings.TrimSpace(line))
	g.Expect(err).NotTo(HaveOccurred())
	return address
}

// backend is "serve --console", with a certificate that stands in for the service CA's. Its kubeconfig may do anything.
type backend struct {
	address   *url.URL
	transport *http.Transport
}

func startBackend(t *testing.T, c cluster, args ...string) backend {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	pair := filepath.Join(dir, "pair.pem")
	g.Expect(os.WriteFile(pair, append(certificate, key...), 0o600)).To(Succeed())
	roots, err := cert.NewPoolFromBytes(certificate)
	g.Expect(err).NotTo(HaveOccurred())
	b := backend{
		serve(t, c, append(args, "--console", "--listen=127.0.0.1:0", "--tls-cert-file", pair,
			"--tls-private-key-file", pair)...),
		&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}
	t.Cleanup(b.transport.CloseIdleConnections)
	return b
}

// standIn is the console's server, for one user who has logged in.
type standIn struct {
	*httptest.Server
	// hold keeps the plugin's requests waiting while it is locked.
	hold sync.RWMutex
}

// startConsole serves the host page, and routes to the backend as manifests/console tells a console to.
func startConsole(t *testing.T, host string, b backend, token string) *standIn {
	t.Helper()
	g := NewWithT(t)
	var plugin struct {
		Metadata struct{ Name string }
		Spec     struct {
			Proxy []struct{ Alias, Authorization string }
		}
	}
	text, err := os.ReadFile("../../manifests/console/consoleplugin.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &plugin)).To(Succeed())

	s, mux, proxy := &standIn{}, http.NewServeMux(), httputil.NewSingleHostReverseProxy(b.address)
	proxy.Transport, proxy.ErrorLog = b.transport, log.New(io.Discard, "", 0)
	assets := "/api/plugins/" + plugin.Metadata.Name
	mux.Handle(assets+"/", http.StripPrefix(assets, proxy))
	for _, route := range plugin.Spec.Proxy {
		prefix := "/api/proxy/plugin/" + plugin.Metadata.Name + "/" + route.Alias
		mux.HandleFunc(prefix+"/", func(w http.ResponseWriter, r *http.Request) {
			s.hold.RLock()
			defer s.hold.RUnlock()
			if route.Authorization == "UserToken" {
				r.Header.Set("Authorization", "Bearer "+token)
			}
			http.StripPrefix(prefix, proxy).ServeHTTP(w, r)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// The plugin must do without eval, inline scripts and other origins.
		w.Header().Set("Content-Security-Policy", "default-src 'self' data:; script-src 'self'")
		if filepath.Ext(r.URL.Path) == "" {
			r.URL.Path = "/"
		}
		http.FileServer(http.Dir(host)).ServeHTTP(w, r)
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}
