package kube_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

func kubeconfigOf(env []string) (path string) {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, "KUBECONFIG="); found {
			path = value
		}
	}
	return path
}

func TestAChildIsTheSameUserOfTheSameCluster(t *testing.T) {
	cases := map[string]struct{ env, args, want string }{
		"the environment":    {env: "config", want: "Bearer admin-token,"},
		"a flag against it":  {env: "another", args: "--kubeconfig config", want: "Bearer admin-token,"},
		"another context":    {env: "config", args: "--context guest", want: "Bearer guest-token,"},
		"another user":       {env: "config", args: "--user guest", want: "Bearer guest-token,"},
		"another token":      {env: "config", args: "--token mine", want: "Bearer mine,"},
		"impersonation":      {env: "config", args: "--as her", want: "Bearer admin-token,her"},
		"nothing but flags":  {args: "--server SERVER --certificate-authority ca.crt --token mine", want: "Bearer mine,"},
		"a request time-out": {env: "config", args: "--request-timeout 1m", want: "Bearer admin-token,"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			users := make(chan string, 2)
			server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
				users <- r.Header.Get("Authorization") + "," + r.Header.Get("Impersonate-User")
			})
			t.Setenv("KUBECONFIG", c.env)
			parent := parse(t, strings.ReplaceAll(c.args, "SERVER", server.URL))
			env, remove, err := parent.ChildEnv()
			must(t, err)
			defer func() { must(t, remove()) }()

			for _, flags := range []*kube.Flags{parent, parse(t, "--kubeconfig "+kubeconfigOf(env))} {
				_, err := flags.Connect(t.Context())
				must(t, err)
				if got := <-users; got != c.want {
					t.Errorf("the server saw %q, want %q", got, c.want)
				}
			}
		})
	}
}

func TestAChildsKubeconfigIsPrivateMinimalAndRemoved(t *testing.T) {
	isolate(t)
	serve(t, welcome)
	env, remove, err := parse(t, "--kubeconfig config --context guest").ChildEnv()
	must(t, err)
	path := kubeconfigOf(env)
	info, err := os.Stat(path)
	must(t, err)
	content, err := os.ReadFile(path)
	must(t, errors.Join(err, remove()))
	if info.Mode().Perm() != 0o600 || strings.Contains(string(content), "admin-token") {
		t.Errorf("it has the mode %s, and holds:\n%s", info.Mode(), content)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after its removal: %v", err)
	}
}
