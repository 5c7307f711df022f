package apiserver_test

import (
	"runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
)

// The main thread never ends, so no test may get it.
func init() { runtime.LockOSThread() }

func TestWhatIsStoredIsServedAndOnlyTheKubeconfigIsCounted(t *testing.T) {
	// The thread that asks for the server ends, as any may where other tests enter namespaces.
	started := make(chan apiserver.Server, 1)
	go func() {
		defer close(started)
		runtime.LockOSThread()
		started <- apiserver.Start(t)
	}()
	server, running := <-started
	if !running {
		t.SkipNow() // Start has said why, and a test that has failed stays failed
	}
	server.Store(t, "minions", slices.Values([]apiserver.Object{&corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: "a"},
	}}))
	config, err := clientcmd.BuildConfigFromFlags("", server.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := corev1client.NewForConfigOrDie(config).Nodes().Get(t.Context(), "a", metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
	if got := server.Requests(t); got != 1 {
		t.Errorf("counted %d requests, want 1", got)
	}
}
