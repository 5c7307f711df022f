package kube_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

// isolate keeps the machine's own kubeconfig and cluster out of a test, which then runs in an empty directory.
func isolate(t *testing.T) {
	t.Helper()
	dir, home := t.TempDir(), clientcmd.RecommendedHomeFile
	t.Chdir(dir)
	clientcmd.RecommendedHomeFile = filepath.Join(dir, "home-config")
	t.Cleanup(func() { clientcmd.RecommendedHomeFile = home })
	for _, name := range []string{"KUBECONFIG", "KUBERNETES_MASTER", "KUBERNETES_SERVICE_HOST"} {
		t.Setenv(name, "")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func parse(t *testing.T, args string) *kube.Flags {
	t.Helper()
	var flags kube.Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddTo(set)
	must(t, set.Parse(strings.Fields(args)))
	return &flags
}

// serve starts an API server, and writes its certificate to ca.crt and a kubeconfig for it to config.
func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	write(t, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	write(t, "config", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: admin,
  clusters: [{name: c, cluster: {server: %q, certificate-authority: ca.crt}}],
  users: [{name: admin, user: {token: admin-token}}, {name: guest, user: {token: guest-token}}],
  contexts: [{name: admin, context: {cluster: c, user: admin}}, {name: guest, context: {cluster: c, user: guest}}]}`,
		server.URL))
	return server
}

func reply(code int32, reason metav1.StatusReason, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(code))
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: message,
		})
	}
}

func welcome(http.ResponseWriter, *http.Request) {}

func TestConnectSaysWhatToDoNext(t *testing.T) {
	const config = "--kubeconfig config"
	cases := map[string]struct {
		handler     http.HandlerFunc
		args        string
		down        bool
		cause, next string
	}{
		"an expired token": {
			handler: reply(401, metav1.StatusReasonUnauthorized, "Unauthorized"), args: config,
			cause: "the cluster at SERVER refused the credential", next: "log in again",
		},
		"no credential": {
			handler: reply(403, metav1.StatusReasonForbidden, `User "system:anonymous" cannot get /api`), args: config,
			cause: "the cluster at SERVER refused the credential", next: "log in again",
		},
		"no permission": {
			handler: reply(403, metav1.StatusReasonForbidden, `User "guest" cannot get /api`), args: config,
			cause: `missing RBAC permission on SERVER: User "guest"`, next: "use an account that has it",
		},
		"a server in trouble": {
			handler: reply(500, metav1.StatusReasonInternalError, "etcd is away"), args: config,
			cause: "the cluster at SERVER: etcd is away",
		},
		"a cluster that is down": {
			handler: welcome, args: config, down: true, cause: "cannot reach the cluster at SERVER", next: "check that it is up",
		},
		"an unknown certificate": {
			handler: welcome, args: "--server SERVER --token t",
			cause: "the certificate of SERVER is not trusted", next: "fetch the cluster's current kubeconfig",
		},
		"no configuration":     {handler: welcome, cause: "no cluster is configured", next: "pass --kubeconfig"},
		"a missing kubeconfig": {handler: welcome, args: "--kubeconfig none", cause: "no such file", next: "correct it"},
		"not a kubeconfig":     {handler: welcome, args: "--kubeconfig ca.crt", cause: "cannot be used", next: "correct it"},
		"an unknown context":   {handler: welcome, args: config + " --context nope", cause: "nope", next: "correct it"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			server := serve(t, c.handler)
			if c.down {
				server.Close()
			}
			_, err := parse(t, strings.ReplaceAll(c.args, "SERVER", server.URL)).Connect(t.Context())
			got := strings.ReplaceAll(fmt.Sprint(err), server.URL, "SERVER")
			if !strings.Contains(got, c.cause) || !strings.Contains(got, c.next) || strings.Contains(got, "admin-token") {
				t.Errorf("got %q, want %q and %q", got, c.cause, c.next)
			}
		})
	}
}

func TestServerHidesAPassword(t *testing.T) {
	isolate(t)
	address := strings.Replace(serve(t, welcome).URL, "//", "//me:secret@", 1)
	client, err := parse(t, "--kubeconfig config --server "+address).Connect(t.Context())
	must(t, err)
	if got := client.Server(); got != strings.Replace(address, "secret", "xxxxx", 1) {
		t.Errorf("got %s", got)
	}
}

func TestRequireNamesEveryMissingPermission(t *testing.T) {
	isolate(t)
	granted := map[authorizationv1.ResourceAttributes]bool{
		{Verb: "get", Resource: "pods"}:                                       true,
		{Verb: "create", Resource: "pods", Subresource: "exec"}:               true,
		{Verb: "list", Resource: "endpointslices", Group: "discovery.k8s.io"}: true,
	}
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SelfSubjectAccessReview
		body, _ := io.ReadAll(r.Body)
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &review); err == nil && len(body) > 0 {
			review.Status.Allowed = granted[*review.Spec.ResourceAttributes]
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(review)
		}
	})
	client, err := parse(t, "--kubeconfig config").Connect(t.Context())
	must(t, err)
	may := func(resource string, verbs ...string) kube.Permission {
		return kube.Permission{Resource: resource, Verbs: verbs}
	}

	must(t, client.Require(t.Context(), may("pods/exec", "create"), may("endpointslices.discovery.k8s.io", "list")))
	err = client.Require(t.Context(), may("pods", "get", "create", "delete"), may("pods/log", "get"))
	if want := "may not create pods, delete pods, get pods/log;"; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
