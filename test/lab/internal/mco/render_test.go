package mco

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// machineConfig returns a synthetic config, given the members of its Ignition object.
func machineConfig(name, role, ignition string) mcfgv1.MachineConfig {
	c := mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{prefix + "role": role}}}
	c.Spec.Config.Raw = []byte(`{"ignition": {"version": "3.2.0"}, ` + ignition + `}`)
	return c
}

func oneFile(path, content string) string {
	return fmt.Sprintf(`"storage": {"files": [{"path": %q, "contents": {"source": "data:,%s"}}]}`, path, content)
}

// newPool returns a pool that also selects the configs of the inherited roles.
func newPool(name string, inherited ...string) mcfgv1.MachineConfigPool {
	p := mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	p.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{name: ""}}
	p.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: prefix + "role", Operator: metav1.LabelSelectorOpIn, Values: append(inherited, name)},
	}}
	return p
}

func mustRender(
	t *testing.T, pool mcfgv1.MachineConfigPool, configs ...mcfgv1.MachineConfig,
) (string, []string, config) {
	t.Helper()
	rendered, target, err := render(pool, configs)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := load(rendered)
	if err != nil {
		t.Fatal(err)
	}
	var sources []string
	for _, source := range target.Source {
		sources = append(sources, source.Name)
	}
	return target.Name, sources, loaded
}

func TestACustomPoolInheritsFromWorkerAndItsOwnFileWins(t *testing.T) {
	_, sources, got := mustRender(t, newPool("infra", "worker"),
		machineConfig("99-worker", "worker", oneFile("/etc/shared", "worker")),
		machineConfig("10-infra", "infra", oneFile("/etc/shared", "infra")),
		machineConfig("60-worker", "worker", oneFile("/etc/inherited", "later")),
		machineConfig("50-worker", "worker", oneFile("/etc/inherited", "earlier")),
		machineConfig("50-master", "master", oneFile("/etc/master", "")))
	if want := []string{"10-infra", "50-worker", "60-worker", "99-worker"}; !slices.Equal(sources, want) {
		t.Errorf("the sources are %v, want %v", sources, want)
	}
	if len(got.files) != 2 || got.files["/etc/shared"].content != "infra" ||
		got.files["/etc/inherited"].content != "later" {
		t.Errorf("the files are %+v", got.files)
	}
}

func TestTheRenderedNameFollowsTheContentAlone(t *testing.T) {
	name := func(config, content string) string {
		name, _, _ := mustRender(t, newPool("worker"), machineConfig(config, "worker", oneFile("/etc/a", content)))
		return name
	}
	first, renamed, edited := name("a", "1"), name("b", "1"), name("a", "2")
	if !strings.HasPrefix(first, "rendered-worker-") || first != renamed || first == edited {
		t.Errorf("the names are %s, %s after a rename and %s after an edit", first, renamed, edited)
	}
}

func TestCompressionIsUndoneAndNotInherited(t *testing.T) {
	zipped := machineConfig("1", "worker", `"storage": {"files": [{"path": "/etc/a", "mode": 384, "contents":
		{"compression": "gzip", "source": "data:;base64,H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA=="}}]}`)
	_, _, got := mustRender(t, newPool("worker"), zipped)
	if got.files["/etc/a"] != (file{content: "hello", mode: 0o600}) {
		t.Errorf("the compressed file is %+v", got.files)
	}
	_, _, got = mustRender(t, newPool("worker"), zipped, machineConfig("2", "worker", oneFile("/etc/a", "plain")))
	if got.files["/etc/a"].content != "plain" {
		t.Errorf("the file that replaces it is %+v", got.files)
	}
}

func TestRenderingFails(t *testing.T) {
	future := machineConfig("future", "worker", "")
	future.Spec.Config.Raw = json.RawMessage(`{"ignition": {"version": "9.0.0"}}`)
	for want, c := range map[string]mcfgv1.MachineConfig{
		"config of relative failed":  machineConfig("relative", "worker", oneFile("etc/a", "")),
		"unsupported config version": future,
		"no MachineConfigs found":    machineConfig("other", "master", oneFile("/etc/a", "")),
	} {
		_, _, err := render(newPool("worker"), []mcfgv1.MachineConfig{c})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", c.Name, err, want)
		}
	}
}

func TestWhatANodeCannotChangeIsUnreconcilable(t *testing.T) {
	for _, storage := range []string{
		`{"directories": [{"path": "/etc/a"}]}`,
		`{"files": [{"path": "/etc/a", "append": [{"source": "data:,a"}]}]}`,
	} {
		if _, err := load(machineConfig("a", "worker", `"storage": `+storage)); !errors.Is(err, errUnreconcilable) {
			t.Errorf("%s: the error is %v", storage, err)
		}
	}
}
