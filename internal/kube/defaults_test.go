package kube_test

import (
	"os"
	"path/filepath"
	"testing"
)

// A copy would lack the other contexts, and go stale when a long command renews the login. A relative path would
// name nothing once the command changes its directory.
func TestWithoutOverridesAChildGetsTheUsersOwnKubeconfig(t *testing.T) {
	isolate(t)
	serve(t, welcome)
	path, err := filepath.Abs("config")
	must(t, err)
	env, remove, err := parse(t, "--kubeconfig config").ChildEnv()
	must(t, err)
	must(t, remove())
	if _, err := os.Stat(path); kubeconfigOf(env) != path || err != nil {
		t.Errorf("the child gets %s, want %s (%v)", kubeconfigOf(env), path, err)
	}
}
