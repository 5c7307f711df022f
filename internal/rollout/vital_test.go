package rollout

import (
	"fmt"
	"slices"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/catalog"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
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
			if got := fmt.Sprint(RefuseLockout(live, live.Without(matrix.New(c.lacking)))); got != want {
				t.Errorf("got %q, want %q", got, want)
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
