//go:build linux

package bench

import (
	"io"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
)

// fill creates Services through the API, since the server would otherwise go on to repair their addresses.
func (s shape) fill(t testing.TB, server apiserver.Server) {
	t.Helper()
	core := corev1client.NewForConfigOrDie(server.Config)
	for i := range min(namespaces, s.services) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(i)}}
		_, err := core.Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
		must(t, err)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for app := range s.services {
		group.Go(func() error {
			service := s.service(app).(*corev1.Service)
			_, err := core.Services(service.Namespace).Create(t.Context(), service, metav1.CreateOptions{})
			return err
		})
	}
	must(t, group.Wait())
	server.Store(t, "endpointslices", s.slices())
	s.storeWorkloads(t, server)
}

func (s shape) storeWorkloads(t testing.TB, server apiserver.Server) {
	t.Helper()
	server.Store(t, "minions", each(s.nodes, s.node))
	server.Store(t, "pods", each(s.pods, s.pod))
}

// download is the baseline: the four lists one after another, unpaged, as protobuf, and thrown away as they come. It
// asks for no compression, which on loopback would only slow it down.
func download(b *testing.B, server apiserver.Server) (c cost) {
	b.Helper()
	config := rest.CopyConfig(server.Config)
	config.DisableCompression = true
	client := corev1client.NewForConfigOrDie(config).RESTClient()
	start := time.Now()
	for _, path := range []string{
		"/api/v1/nodes", "/api/v1/pods", "/api/v1/services", "/apis/discovery.k8s.io/v1/endpointslices",
	} {
		body, err := client.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeProtobuf).Stream(b.Context())
		must(b, err)
		size, err := io.Copy(io.Discard, body)
		must(b, err)
		must(b, body.Close())
		c.mib += float64(size) / (1 << 20)
	}
	c.seconds = time.Since(start).Seconds()
	return c
}

func BenchmarkLive(b *testing.B) {
	server := apiserver.Start(b)
	large.fill(b, server)
	b.Run("small-pods", func(b *testing.B) { live(b, server) })

	realistic := large
	realistic.realistic = true
	realistic.storeWorkloads(b, server)
	b.Run("realistic-pods", func(b *testing.B) { live(b, server) })
}

func live(b *testing.B, server apiserver.Server) {
	for range 3 { // while the server takes in what was stored
		download(b, server)
	}
	var (
		baselines, runs []cost
		requests        int
	)
	for b.Loop() { // in turns, so that other work on the machine slows both
		baselines = append(baselines, download(b, server))
		before := server.Requests(b)
		runs = append(runs, generate(b, "--kubeconfig", server.Kubeconfig))
		requests = max(requests, server.Requests(b)-before)
	}
	baseline, run := summary(baselines), summary(runs)
	run.report(b)
	b.ReportMetric(baseline.seconds, "baseline-s")
	b.ReportMetric(baseline.mib, "lists-MiB")
	b.ReportMetric(float64(requests), "requests")
	budget(b, "the time over the baseline's", run.seconds/baseline.seconds, 2)
	budget(b, "the number of requests", float64(requests), 50)
	budget(b, "the peak in MiB", run.mib, 100)
}
