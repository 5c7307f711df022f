package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/catalog"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

func TestRefuseLockout(t *testing.T) {
	reason := func(evidence matrix.Evidence, namespace, service string) matrix.Reason {
		return matrix.Reason{Evidence: evidence, Owner: matrix.Owner{Namespace: namespace, Service: service}}
	}
	live := matrix.New(
		flow("master", "tcp/443", reason(matrix.FromEndpointSlice, "default", "kubernetes")),
		flow("master", "tcp/2380", reason(matrix.FromPod, "kube-system", ""), reason(matrix.FromCatalog, "", "etcd")),
		flow("master", "tcp/10250", reason(matrix.FromCatalog, "", "kubelet")),
		flow("worker", "tcp/10250", reason(matrix.FromCatalog, "", "kubelet")),
		flow("worker", "esp", reason(matrix.FromCatalog, "", "ipsec")),
		flow("worker", "tcp/22", reason(matrix.FromCatalog, "", "sshd")),
		flow("worker", "tcp/2379", reason(matrix.FromEndpointSlice, "shop", "etcd")),
	)
	cases := map[string]struct {
		lacking matrix.Flow
		closed  string
	}{
		"nothing":                      {flow("", "tcp/1"), ""},
		"a port that is not vital":     {flow("", "tcp/22"), ""},
		"an application's own etcd":    {flow("", "tcp/2379"), ""},
		"the API server on its port":   {flow("", "tcp/443"), "tcp/443 (the API server) on group master"},
		"etcd, by its second reason":   {flow("", "tcp/2380"), "tcp/2380 (etcd) on group master"},
		"the kubelet of just one pool": {flow("worker", "tcp/10250"), "tcp/10250 (the kubelet) on group worker"},
		"a protocol without ports":     {flow("", "esp"), "esp (the pod network) on group worker"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			want := "the rules would close " + c.closed + ": add the rows to --matrix, or pass --force to try them anyway"
			if c.closed == "" {
				want = "<nil>"
			}
			from := live.Without(matrix.New(c.lacking))
			if got := fmt.Sprint(planFor(t, Intent{From: &from}, live).RefuseLockout()); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if err := planFor(t, Intent{From: &from, Rules: ruleset.Options{Audit: true}}, live).RefuseLockout(); err != nil {
				t.Errorf("an audit closes nothing, but got %v", err)
			}
		})
	}
}

func TestRefuseLockoutBySources(t *testing.T) {
	cases := map[string]struct{ service, sources, shutOut string }{
		"the API server for the cluster":  {"kube-apiserver", "cluster", ""},
		"the API server for masters":      {"kube-apiserver", "master", "192.0.2.11"},
		"the API server on one family":    {"kube-apiserver", "192.0.2.0/24", "2001:db8::1"},
		"the overlay for masters":         {"geneve", "master", "192.0.2.11"},
		"etcd for masters":                {"etcd", "master", ""},
		"etcd for workers":                {"etcd", "worker", "192.0.2.1"},
		"the kubelet for masters":         {"kubelet", "master", ""},
		"the kubelet for another network": {"kubelet", "198.51.100.0/24", "192.0.2.1"},
		"sshd for another network":        {"sshd", "198.51.100.0/24", ""},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			live := matrix.New(flow("master", "tcp/1000",
				matrix.Reason{Evidence: matrix.FromCatalog, Owner: matrix.Owner{Service: c.service}}))
			sources, err := matrix.ParseSources(c.sources)
			if err != nil {
				t.Fatal(err)
			}
			intent := Intent{From: new(matrix.New(flow("master", "tcp/1000", matrix.Reason{Sources: sources})))}
			if err := planFor(t, intent, live).RefuseLockout(); err != nil {
				t.Errorf("sources that are not enforced gave %v", err)
			}
			intent.Rules.RestrictSources = true
			err = planFor(t, intent, live).RefuseLockout()
			want := fmt.Sprintf("tcp/1000 (%s) on group master to %s:", vitalByService[c.service], c.shutOut)
			if c.shutOut == "" {
				want = "<nil>"
			}
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestEveryVitalServiceIsInTheCatalog(t *testing.T) {
	for name := range vitalByService {
		if !slices.ContainsFunc(catalog.Get().Services, func(e catalog.Entry) bool { return e.Name == name }) {
			t.Errorf("the catalog has no %s, so nothing guards its ports", name)
		}
	}
}
