//go:build linux

package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/store"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// BenchmarkController has no kubelets, so it measures all but the visits of the nodes.
func BenchmarkController(b *testing.B) {
	g, server, realistic := NewWithT(b), apiserver.Start(b), large
	realistic.realistic = true
	realistic.fill(b, server)
	client := &kube.Client{Interface: kubernetes.NewForConfigOrDie(server.Config), Config: server.Config}
	policies := store.Store{Client: client}
	spec := v1alpha1.Spec{Ceiling: &v1alpha1.Ceiling{Allow: []v1alpha1.Allowance{
		{Namespace: "team-*", Ports: []string{"tcp/1-65535"}},
	}}}
	must(b, policies.Rehearse(b.Context(), spec))
	g.Expect(policies.Put(b.Context(), spec, nil)).To(BeTrue())
	status := func() v1alpha1.Status {
		policy, err := policies.Get(b.Context())
		must(b, err)
		return policy.Status
	}

	controller := program.Command(nil, program.Build(b, "commatrix-controller"), "--kubeconfig", server.Kubeconfig,
		"--namespace=default", "--metrics-address=0", "--health-address=0", "--verify-every=5s")
	must(b, controller.Start())
	defer func() {
		must(b, controller.Process.Signal(syscall.SIGTERM))
		must(b, controller.Wait())
	}()
	g.Eventually(status, 2*time.Minute).
		Should(HaveField("Conditions", ContainElement(HaveField("Type", v1alpha1.Decided))))
	lists := server.Lists(b)
	account := &corev1.ServiceAccount{ObjectMeta: meta("default", "default", nil)} // which no controller makes here
	_, err := client.CoreV1().ServiceAccounts("default").Create(b.Context(), account, metav1.CreateOptions{})
	must(b, err)

	var waits []float64
	for port := int32(7000); b.Loop(); port++ {
		pod := &corev1.Pod{ObjectMeta: meta("default", fmt.Sprint("new-", port), nil), Spec: corev1.PodSpec{
			NodeName: nodeName(10), HostNetwork: true, AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{Name: "new", Image: "new", Ports: []corev1.ContainerPort{{ContainerPort: port}}}},
		}}
		start := time.Now()
		_, err := client.CoreV1().Pods("default").Create(b.Context(), pod, metav1.CreateOptions{})
		must(b, err)
		g.Eventually(status, time.Minute, 50*time.Millisecond).
			Should(HaveField("Waiting", ContainElement(HaveField("Port", fmt.Sprint("tcp/", port)))))
		waits = append(waits, time.Since(start).Seconds())
	}
	time.Sleep(20 * time.Second)

	memory, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", controller.Process.Pid))
	must(b, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(memory)[1]), 64)
	must(b, err)
	b.ReportMetric(0, "ns/op")
	budget(b, "the peak in MiB", kib/1024, 150)
	budget(b, "the count of lists since the first reading", float64(server.Lists(b)-lists), 0)
	budget(b, "the longest time in seconds for a new port to show", slices.Max(waits), 5)
}
