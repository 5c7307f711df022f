//go:build linux

package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

const manifestDir = "../../manifests/"

// builtImage returns the archive that "make image" would write, which it builds on first use.
func builtImage(t *testing.T) string {
	t.Helper()
	suite, agent := program.Build(t, "commatrix-tests"), program.Build(t, "commatrix-agent")
	archive := filepath.Join(filepath.Dir(suite), "image.tar")
	if _, err := os.Stat(archive); err != nil {
		g, bin := NewWithT(t), t.TempDir()
		g.Expect(os.Symlink(suite, filepath.Join(bin, "commatrix-tests"))).To(Succeed())
		g.Expect(os.Symlink(program.Build(t, "oc-commatrix"), filepath.Join(bin, "oc-commatrix"))).To(Succeed())
		g.Expect(os.Symlink(program.Build(t, "commatrix-controller"), filepath.Join(bin, "commatrix-controller"))).
			To(Succeed())
		g.Expect(os.Symlink(agent, filepath.Join(bin, "commatrix-agent-linux-"+runtime.GOARCH))).To(Succeed())
		program.Run(t, program.Command([]string{"CGO_ENABLED=0"},
			"go", "run", ciDir+"/image", "--bin", bin, "--output", archive)).Must(t)
	}
	return archive
}

// prepareInCluster loads the image and the roles. Their namespace admits only pods of the restricted standard.
func (c *cluster) prepareInCluster(t *testing.T) {
	t.Helper()
	c.loadImage(t)
	roles := "--filename=" + manifestDir + "rbac-read.yaml," + manifestDir + "rbac-suite.yaml"
	c.kubectl(t, "create", roles)
	t.Cleanup(func() { c.kubectl(t, "delete", "--ignore-not-found", roles) })
	c.kubectl(t, "label", "namespace", "commatrix", "pod-security.kubernetes.io/enforce=restricted")
}

func (c *cluster) loadImage(t *testing.T) {
	t.Helper()
	for _, node := range c.nodes {
		archive, err := os.Open(builtImage(t))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		cmd := program.Command(c.Env(), c.Path, "exec", node, "ctr", "-n", "k8s.io", "images", "import", "-")
		cmd.Stdin = archive
		program.Run(t, cmd).Must(t)
		_ = archive.Close()
	}
}

// runInCluster creates a Job, and returns how its first container ended. Its log is both of the result's streams.
func (c *cluster) runInCluster(t *testing.T, job batchv1.Job) program.Result {
	t.Helper()
	g := NewWithT(t)
	text, err := json.Marshal(job)
	g.Expect(err).NotTo(HaveOccurred())
	create := program.Command(c.env, c.kubectlPath, "create", "--filename=-")
	create.Stdin = bytes.NewReader(text)
	program.Run(t, create).Must(t)
	var end *corev1.ContainerStateTerminated
	container := job.Spec.Template.Spec.Containers[0].Name
	g.Eventually(func() string {
		state := c.kubectl(t, "get", "pods", "--namespace=commatrix", "--selector=job-name="+job.Name,
			`--output=jsonpath={.items[*].status.containerStatuses[?(@.name=="`+container+`")].state}`)
		var parsed corev1.ContainerState
		_ = json.Unmarshal([]byte(state), &parsed) // there is none at first
		end = parsed.Terminated
		return state
	}).WithTimeout(10 * time.Minute).Should(ContainSubstring(`"terminated"`)) // operators get minutes to admit ill health
	log := c.kubectl(t, "logs", "--namespace=commatrix", "job/"+job.Name, "--container", container)
	return program.Result{Args: []string{job.Name}, Stdout: log, Stderr: log, Code: int(end.ExitCode)}
}

// fromLog gets the artifacts out of a log, with the command in the manual.
func fromLog(t *testing.T, result program.Result) run {
	t.Helper()
	command := regexp.MustCompile(`sed -n .*tar .*`).FindString(read(t, "../../docs/guides/prow.md"))
	cmd := program.Command(nil, "bash", "-o", "pipefail", "-c", command)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(result.Stdout)
	program.Run(t, cmd).Must(t)
	return reportsIn(t, result, cmd.Dir)
}

// jobInCluster runs manifests/job.yaml as it is, and then as another user on a cluster with a fault.
func jobInCluster(t *testing.T, c *cluster) {
	g, job := NewWithT(t), decode[batchv1.Job](t, manifestDir+"job.yaml")
	before := read(t, c.generate(t), "communication-matrix.csv")
	c.prepareInCluster(t)
	r := fromLog(t, c.runInCluster(t, job))
	r.expectGreen(t, len(r.summary.Specs))
	g.Expect(r.in(report.Passed)).To(ContainElements(documented, tcpCanary, noDrops))
	g.Expect(read(t, r.dir, "communication-matrix.csv")).To(Equal(before), "the Job's own pod must add no row")
	c.kubectl(t, "wait", "--namespace=commatrix", "job/"+job.Name, "--for=condition=Complete")

	c.listen(t, "cp", "stray", "7005")
	job.Name += "-red"
	container := &job.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, "--focus=non-loopback listener")
	container.SecurityContext.RunAsUser = new(int64(1000680000)) // as OpenShift would choose
	fromLog(t, c.runInCluster(t, job)).expectRed(t, reasons{listeners: {"tcp/7005"}})
	c.kubectl(t, "wait", "--namespace=commatrix", "job/"+job.Name, "--for=condition=Failed")
}

// sonobuoyPlugin has those fields of Sonobuoy's own type that our manifest uses.
type sonobuoyPlugin struct {
	Config struct {
		Driver string
		Name   string   `json:"plugin-name"`
		Format string   `json:"result-format"`
		Files  []string `json:"result-files"`
	} `json:"sonobuoy-config"`
	PodSpec corev1.PodSpec
	Spec    corev1.Container
}

// sonobuoyInCluster puts the plugin in a pod as Sonobuoy would. A stand-in for its worker, which is another user, waits
// for "done" and prints the file that it names.
func sonobuoyInCluster(t *testing.T, c *cluster) {
	g, plugin := NewWithT(t), decode[sonobuoyPlugin](t, manifestDir+"sonobuoy-plugin.yaml")
	g.Expect(plugin.Config).To(And(HaveField("Driver", "Job"), HaveField("Format", "junit"),
		HaveField("Files", ConsistOf(report.JUnitName))))
	c.prepareInCluster(t)

	suite, pod := plugin.Spec, plugin.PodSpec
	suite.Env = append(suite.Env, corev1.EnvVar{Name: "SONOBUOY_RESULTS_DIR", Value: "/tmp/sonobuoy/results"})
	suite.Args = append(suite.Args, "--focus=validation")
	worker := *suite.DeepCopy()
	worker.Name, worker.Image, worker.SecurityContext.RunAsUser = "worker", "localhost/tools:lab", new(int64(1000))
	worker.Args = []string{"sh", "-ec", `cd /tmp/sonobuoy/results; until test -e done; do sleep 0.2; done
		base64 "$$(cat done)" | sed 's/^/commatrix-artifacts: /'`}
	pod.Containers, pod.ServiceAccountName = []corev1.Container{suite, worker}, "suite"
	pod.Volumes = []corev1.Volume{{Name: "results"}}
	result := c.runInCluster(t, batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "commatrix", Name: plugin.Config.Name},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: pod}},
	})
	g.Expect(result.Stdout).NotTo(ContainSubstring("commatrix-artifacts"))
	result.Must(t)
	c.kubectl(t, "wait", "--namespace=commatrix", "job/"+plugin.Config.Name, "--for=condition=Complete")
	result.Stdout += c.kubectl(t, "logs", "--namespace=commatrix", "job/"+plugin.Config.Name, "--container=worker")
	r := fromLog(t, result)
	r.expectGreen(t, len(r.summary.Specs))
	g.Expect(r.in(report.Passed)).To(And(ContainElement(documented), Not(ContainElement(inUse))))
}
