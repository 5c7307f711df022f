//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

func TestMain(m *testing.M) {
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	program.Main(m)
	if lastLine != "" {
		fmt.Println(lastLine)
	}
}

// lastLine is printed after all that the tests print.
var lastLine string

// cluster is a running lab.
type cluster struct {
	program.Lab
	kubeconfig, kubectlPath string
	// env has KUBECONFIG, and a PATH with the lab and kubectl for the commands that the suite is given.
	env   []string
	nodes []string
}

func up(t *testing.T, args ...string) *cluster {
	t.Helper()
	c := &cluster{Lab: program.NewLiveLab(t)}
	c.Run(t, append([]string{"up"}, args...)...).Must(t)
	c.kubeconfig, c.kubectlPath = c.Line(t, "kubeconfig"), c.Line(t, "tool", "kubectl")
	c.env = append(c.Env(), "KUBECONFIG="+c.kubeconfig, "KUBECACHEDIR="+t.TempDir(),
		"PATH="+filepath.Dir(c.Path)+":"+filepath.Dir(c.kubectlPath)+":"+os.Getenv("PATH"))
	c.nodes = strings.Fields(c.kubectl(t, "get", "nodes", "--output=jsonpath={.items[*].metadata.name}"))
	return c
}

// subtests runs each case on the cluster, and sees that it leaves nothing of the suite behind. It returns how
// many ran and passed.
func (c *cluster) subtests(t *testing.T, cases ...subtest) (passed int) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			t.Cleanup(func() {
				if t.Skipped() {
					return
				}
				c.forgetPolicy(t)
				if c.expectClean(t); !t.Failed() {
					passed++
				}
			})
			test.run(t, c)
		})
	}
	return passed
}

type subtest struct {
	name string
	run  func(*testing.T, *cluster)
}

// atLength marks a case for which CI has no time.
func atLength(test subtest) subtest {
	return subtest{test.name, func(t *testing.T, c *cluster) {
		prereq.Time(t)
		test.run(t, c)
	}}
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return program.Run(t, program.Command(c.env, c.kubectlPath, args...)).Must(t).Stdout
}

// shell runs a script on the machine, with the lab and kubectl at hand.
func (c *cluster) shell(t *testing.T, script string) {
	t.Helper()
	program.Run(t, program.Command(c.env, "sh", "-ec", script)).Must(t)
}

// on runs a shell script on a node.
func (c *cluster) on(t *testing.T, node, script string) string {
	t.Helper()
	return c.Run(t, "exec", node, "sh", "-ec", script).Must(t).Stdout
}

// listen starts a TCP server on a node, as a service of the host.
func (c *cluster) listen(t *testing.T, node, unit, port string) {
	t.Helper()
	c.daemon(t, node, unit, "socat TCP-LISTEN:"+port+",fork,reuseaddr EXEC:true")
	c.awaitListener(t, node, port)
}

// daemon runs a command on a node until the test ends.
func (c *cluster) daemon(t *testing.T, node, unit, command string) {
	t.Helper()
	c.on(t, node, "systemd-run --collect --unit="+unit+" "+command)
	t.Cleanup(func() { c.on(t, node, "systemctl stop "+unit) })
}

func (c *cluster) awaitListener(t *testing.T, node, port string) {
	t.Helper()
	NewWithT(t).Eventually(func() string { return c.on(t, node, "ss -Hltn sport "+port) }).ShouldNot(BeEmpty())
}

// connects reports whether a TCP port answers a node, or "outer", which stands for the world outside.
func (c *cluster) connects(t *testing.T, from, address string) bool {
	t.Helper()
	return c.Run(t, "exec", from, "socat", "-u", "/dev/null", "TCP:"+address+",connect-timeout=2").Code == 0
}

// traces returns whatever the suite has on a node.
func (c *cluster) traces(t *testing.T, node string) string {
	t.Helper()
	return c.on(t, node, `{ nft list tables; systemctl list-units --all --plain --no-legend; ss -Hlntup
		find /etc -xdev -iname '*commatrix*'; } | grep -i 'openshift_filter\|commatrix\|"agent"' || true`)
}

// forgetPolicy deletes the stored policy, if the cluster has one.
func (c *cluster) forgetPolicy(t *testing.T) {
	t.Helper()
	program.Run(t, program.Command(c.env, c.kubectlPath, "delete", "--raw",
		"/apis/commatrix.openshift.io/v1alpha1/firewallpolicies/cluster"))
}

func (c *cluster) expectClean(t *testing.T) {
	t.Helper()
	g := NewWithT(t)
	for _, node := range c.nodes {
		g.Expect(c.traces(t, node)).To(BeEmpty(), "node %s", node)
	}
	g.Expect(c.kubectl(t, "get", "namespaces", "--output=name")).NotTo(ContainSubstring("commatrix"))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// file writes a temporary file, and returns its path.
func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}
