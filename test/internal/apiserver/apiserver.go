// Package apiserver runs the lab's real etcd and kube-apiserver for a test, on loopback and with no nodes or
// controllers. It needs no root, but "commatrix-lab setup" must have filled the lab's cache.
package apiserver

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// Version is that of kube-apiserver.
const Version = "1.34.3"

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, users: [kubeconfig]}]
`

// Server is a running API server, which ends with its test. It enforces RBAC, and both its users may do anything.
type Server struct {
	// Kubeconfig is the path of a file for the programs under test.
	Kubeconfig string
	// Config is for the test itself, and has no rate limit.
	Config *rest.Config

	etcd, auditLog string
}

// Start returns a server that is ready, and has its standard namespaces.
func Start(t testing.TB) Server {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a real API server, which -short leaves out")
	}
	etcd, apiServer := Program(t, "daemons", "etcd"), Program(t, "kubernetes-"+Version, "kube-apiserver")
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	ports, testToken, kubeconfigToken := freePorts(t, 3), rand.Text(), rand.Text()
	s := Server{
		Kubeconfig: filepath.Join(dir, "kubeconfig"),
		Config: &rest.Config{
			Host: "https://127.0.0.1:" + ports[0], BearerToken: testToken, QPS: -1, WarningHandler: rest.NoWarnings{},
			TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		},
		etcd: "http://127.0.0.1:" + ports[1], auditLog: filepath.Join(dir, "audit.log"),
	}
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"test": {Server: s.Config.Host, CertificateAuthorityData: certificate},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: kubeconfigToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, s.Kubeconfig))

	peer := "http://127.0.0.1:" + ports[2]
	start(t, dir, etcd, "--data-dir="+filepath.Join(dir, "data"), "--unsafe-no-fsync",
		"--listen-client-urls="+s.etcd, "--advertise-client-urls="+s.etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
	).await(t, func() error { return s.etcdRequest(t.Context(), "/v3/maintenance/status", []byte("{}")) })

	client, err := kubernetes.NewForConfig(s.Config)
	must(t, err)
	signing := write("signing.key", signingKey)
	tokens := fmt.Appendf(nil, "%s,test,1,system:masters\n%s,kubeconfig,2,system:masters\n", testToken, kubeconfigToken)
	start(t, dir, apiServer, "--etcd-servers="+s.etcd, "--bind-address=127.0.0.1", "--secure-port="+ports[0],
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", // an endpoint cannot be on loopback
		"--tls-cert-file="+write("tls.crt", certificate), "--tls-private-key-file="+write("tls.key", key),
		"--token-auth-file="+write("tokens.csv", tokens), "--authorization-mode=RBAC",
		"--service-account-issuer="+s.Config.Host, "--service-account-key-file="+signing,
		"--service-account-signing-key-file="+signing, "--service-cluster-ip-range=10.96.0.0/16",
		"--disable-admission-plugins=ServiceAccount", // no controller makes the default accounts
		"--allow-privileged", "--audit-policy-file="+write("audit.yaml", []byte(auditPolicy)), "--audit-log-path="+s.auditLog,
	).await(t, func() error {
		get := func(path string) error { return client.RESTClient().Get().AbsPath(path).Do(t.Context()).Error() }
		return cmp.Or(get("/readyz"), get("/api/v1/namespaces/kube-public"), get("/api/v1/namespaces/kube-node-lease"),
			get("/api/v1/namespaces/default/services/kubernetes"))
	})
	return s
}

// Program returns the path of a program in the lab's cache, such as "kubectl" of the release "kubectl-1.34.3".
func Program(t testing.TB, release, name string) string {
	t.Helper()
	userCache, _ := os.UserCacheDir() // without one, the program is not found
	cache := cmp.Or(os.Getenv("COMMATRIX_LAB_CACHE"), filepath.Join(userCache, "commatrix-lab"))
	path := filepath.Join(cache, "programs", release, name)
	prereq.Programs(t, path)
	return path
}

// Requests returns how many requests have been made with the Kubeconfig, by the server's own audit log.
func (s Server) Requests(t testing.TB) int {
	t.Helper()
	log, err := os.ReadFile(s.auditLog)
	must(t, err)
	return bytes.Count(log, []byte("\n"))
}

// Lists returns how many of those were list requests.
func (s Server) Lists(t testing.TB) int {
	t.Helper()
	log, err := os.ReadFile(s.auditLog)
	must(t, err)
	return bytes.Count(log, []byte(`"verb":"list"`))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
