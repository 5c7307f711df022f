package controller

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/enforce"
	"github.com/commatrix-tests/commatrix-tests/manifests"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

func series(t *testing.T, known knowledge) map[string]int {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{&controller{known: known}})
	families, err := registry.Gather()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	counts := map[string]int{}
	for _, family := range families {
		counts[family.GetName()] = len(family.GetMetric())
	}
	return counts
}

func TestLabelsAreBoundedAndEveryAlertHasItsMetric(t *testing.T) {
	g := NewWithT(t)
	known := knowledge{visited: time.Now(), nodes: []enforce.Node{{Group: "worker"}}, dropped: map[droppedKey]uint64{}}
	for port := range 1000 {
		known.dropped[droppedKey{"worker", fmt.Sprint("tcp/", port)}] = 1
	}
	counts := series(t, known)
	g.Expect(counts).To(HaveKeyWithValue("commatrix_needed_packets_dropped", maxPorts+1))
	g.Expect(bounded(known.dropped)).To(HaveKeyWithValue(droppedKey{"worker", "other"}, BeEquivalentTo(1000-maxPorts)))
	alerts, err := manifests.Files.ReadFile("controller-monitoring/alerts.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	for _, name := range regexp.MustCompile(`commatrix_\w+`).FindAllString(string(alerts), -1) {
		g.Expect(counts).To(HaveKey(name))
	}
	g.Expect(series(t, knowledge{})).To(BeEmpty(), "no zero may pass for a verdict before the first visit")
}

func TestPromtoolAgreesWithTheAlerts(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	promtool := filepath.Join(prereq.DebianTree(t, "prometheus"), "usr/bin/promtool")
	if _, err := os.Stat(promtool); err != nil { // later releases of Debian have it in a package of its own
		promtool = filepath.Join(prereq.DebianTree(t, "promtool"), "usr/bin/promtool")
	}
	var object struct{ Spec map[string]any }
	text, err := manifests.Files.ReadFile("controller-monitoring/alerts.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &object)).To(Succeed())
	rules, err := yaml.Marshal(object.Spec)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.CopyFS(dir, os.DirFS("testdata"))).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600)).To(Succeed())
	out, err := exec.CommandContext(t.Context(), promtool, "test", "rules", filepath.Join(dir, "alerts.yaml")).
		CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", out)
}
