package console

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
)

// cluster is a real API server, with the objects of a made-up kubeadm cluster.
type cluster struct {
	apiserver.Server
	client kubernetes.Interface
}

// user returns the token of a new account, which may list EndpointSlices and the given resources.
func (c cluster) user(t *testing.T, name string, resources ...string) string {
	t.Helper()
	g, ctx, meta, create := NewWithT(t), t.Context(), metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	accounts, rbac := c.client.CoreV1().ServiceAccounts("default"), c.client.RbacV1()
	g.Expect(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create)).Error().To(Succeed())
	g.Expect(rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"", "discovery.k8s.io"}, Resources: append(resources, "endpointslices"), Verbs: []string{"list"},
	}}}, create)).Error().To(Succeed())
	g.Expect(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: name}},
	}, create)).Error().To(Succeed())
	g.Eventually(func() (*authorizationv1.SubjectAccessReview, error) {
		return c.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:default:" + name,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: resources[0]},
			},
		}, create)
	}).Should(HaveField("Status.Allowed", true))
	issued, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{}, create)
	g.Expect(err).NotTo(HaveOccurred())
	return issued.Status.Token
}

func (c cluster) addNodes(t *testing.T) {
	t.Helper()
	for i, name := range []string{"cp", "w1", "w2"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", i+1)}},
			NodeInfo:  corev1.NodeSystemInfo{KubeletVersion: "v" + apiserver.Version},
		}}
		if name == "cp" {
			node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
		}
		NewWithT(t).Expect(c.client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})).Error().To(Succeed())
	}
}

// addPod stores a pod on a node's own network. Its names go unchecked, as those of a dump or a custom entry do.
func (c cluster) addPod(t *testing.T, node, namespace, name string, ports ...int32) {
	t.Helper()
	container := corev1.Container{Name: name}
	for _, port := range ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{ContainerPort: port})
	}
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{
			"kubeadm.kubernetes.io/made-up": "true",
		}},
		Spec:   corev1.PodSpec{NodeName: node, HostNetwork: true, Containers: []corev1.Container{container}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	c.Store(t, "pods", slices.Values([]apiserver.Object{pod}))
	NewWithT(t).Eventually(func() (*corev1.Pod, error) {
		return c.client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
	}).ShouldNot(BeNil())
}
