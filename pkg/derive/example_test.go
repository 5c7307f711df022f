package derive_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
)

func ExampleDerive() {
	// cluster.Read takes such a snapshot of a live cluster.
	snapshot := cluster.FromObjects(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}},
		&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: "exporter"},
			Spec: corev1.PodSpec{NodeName: "node-1", HostNetwork: true, Containers: []corev1.Container{{
				Name:  "exporter",
				Args:  []string{"--pprof-address=127.0.0.1:6060"},
				Ports: []corev1.ContainerPort{{ContainerPort: 9100}, {ContainerPort: 6060}},
			}}},
		},
	)
	result, err := derive.Derive(snapshot, derive.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("open:", result.Matrix.For(result.GroupOf("node-1")).Flows())
	fmt.Println("left out:", result.LeftOut.Flows())
	// Output:
	// open: [tcp/22 tcp/9100 tcp/10250 tcp/30000-32767 udp/68 udp/30000-32767]
	// left out: [tcp/6060]
}
