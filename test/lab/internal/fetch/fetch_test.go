package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// site is a stand-in for the makers' download servers, keyed by path.
type site map[string]http.HandlerFunc

func serve(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(content)) }
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func tgz(t *testing.T, name, content string) string {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	headerErr := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
	_, err := archive.Write([]byte(content))
	if err := errors.Join(headerErr, err, archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// host serves the site on loopback, and returns the release with its downloads pointed there.
func (s site) host(t *testing.T, release Release) Release {
	t.Helper()
	t.Setenv("PATH", t.TempDir()) // No micromamba.
	mux := http.NewServeMux()
	for path, handler := range s {
		mux.Handle(path, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	for i, d := range release.Downloads {
		release.Downloads[i] = Download{d.Program, server.URL + pathOf(t, d.URL), server.URL + pathOf(t, d.ChecksumURL)}
	}
	return release
}

func pathOf(t *testing.T, address string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Path
}

func newCache(t *testing.T) Cache {
	return Cache{Dir: t.TempDir(), Announce: func(message string) { t.Log(message) }}
}

func TestOfficialDownloads(t *testing.T) {
	bare := func(content, _ string) string { return sum(content) }
	list := func(content, name string) string {
		return fmt.Sprintf("%s  other.zip\n%s  %s\n", sum("other"), sum(content), name)
	}
	for _, test := range []struct {
		release  Release
		archived bool
		sums     func(content, name string) string
	}{
		{Kubernetes("1.34.3"), false, bare},
		{Kubectl("1.34.3"), false, bare},
		{CoreDNS(), true, list},
		{OC(), true, list},
	} {
		t.Run(test.release.Name, func(t *testing.T) {
			s := site{}
			for _, d := range test.release.Downloads {
				content := "I am " + d.Program
				if test.archived {
					content = tgz(t, d.Program, content)
				}
				s[pathOf(t, d.URL)] = serve(content)
				s[pathOf(t, d.ChecksumURL)] = serve(test.sums(content, filepath.Base(d.URL)))
			}
			cache := newCache(t)
			dir, err := cache.Get(t.Context(), s.host(t, test.release))
			if err != nil {
				t.Fatal(err)
			}
			for _, program := range test.release.Programs {
				path := filepath.Join(dir, program)
				if got, err := os.ReadFile(path); err != nil || string(got) != "I am "+program {
					t.Fatalf("%s holds %q (%v)", program, got, err)
				}
				if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 {
					t.Errorf("%s is not executable (%v)", program, err)
				}
			}
			if again, err := cache.Get(t.Context(), site{}.host(t, test.release)); err != nil || again != dir {
				t.Errorf("with the files gone from the server, the cache gave %q (%v)", again, err)
			}
		})
	}
}

func TestBadDownloadLeavesNothingInTheCache(t *testing.T) {
	good := tgz(t, "coredns", "program")
	other := tgz(t, "README", "text")
	cutOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(good)))
		_, _ = w.Write([]byte(good[:10]))
	}
	for name, test := range map[string]struct {
		file, sums http.HandlerFunc
		want       string
	}{
		"corrupt":           {serve(other), serve(sum(good)), "has SHA-256 " + sum(other)},
		"missing":           {http.NotFound, serve(sum(good)), ".tgz: 404 Not Found"},
		"cut off":           {cutOff, serve(sum(good)), "cut off after 10 bytes"},
		"missing checksum":  {serve(good), http.NotFound, ".sha256: 404 Not Found"},
		"page for checksum": {serve(good), serve("<html>Sign in</html>"), "no SHA-256 for coredns_"},
		"another's sum":     {serve(good), serve(sum(good) + "  other.tgz"), "no SHA-256 for coredns_"},
		"no program inside": {serve(other), serve(sum(other)), "has no file coredns"},
	} {
		t.Run(name, func(t *testing.T) {
			d := CoreDNS().Downloads[0]
			release := site{pathOf(t, d.URL): test.file, pathOf(t, d.ChecksumURL): test.sums}.host(t, CoreDNS())
			cache := newCache(t)
			if _, err := cache.Get(t.Context(), release); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
			if left, err := os.ReadDir(cache.Dir); err != nil || len(left) > 0 {
				t.Errorf("the cache holds %v (%v)", left, err)
			}
		})
	}
}
