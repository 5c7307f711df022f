//go:build linux

package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/commatrix-tests/commatrix-tests/test/internal/apiserver"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// The dumps are made by the real kubectl, and so are in its own forms.
func TestLiveAndOfflineGiveTheSameBytes(t *testing.T) {
	server := apiserver.Start(t)
	shape{nodes: 5, services: 60, pods: 150, realistic: true}.fill(t, server)
	kubectl := strings.TrimSpace(program.NewLab(t).Line(t, "tool", "kubectl"))
	generate := func(args ...string) program.Result {
		args = append([]string{"generate", "--format", "json", "--destDir", "-"}, args...)
		return program.Run(t, program.Command(nil, program.Build(t, "oc-commatrix"), args...)).Must(t)
	}
	live := generate("--kubeconfig", server.Kubeconfig).Stdout
	if !strings.Contains(live, "9050") || !strings.Contains(live, "30002") {
		t.Fatalf("the live matrix lacks a host port or a node port:\n%s", live)
	}

	const get = "get nodes,pods,services,endpointslices --all-namespaces "
	for command, warning := range map[string]string{
		get + "-o json": "", get + "-o yaml --show-managed-fields": "", get + "-o kyaml": "",
		"get nodes,pods,services,endpointslices --namespace team-0 -o yaml": "only some namespaces",
	} {
		args := append(strings.Fields(command), "--kubeconfig", server.Kubeconfig, "--cache-dir", t.TempDir())
		saved := program.Run(t, program.Command([]string{"KUBECTL_KYAML=true"}, kubectl, args...)).Must(t)
		path := filepath.Join(t.TempDir(), "dump")
		must(t, os.WriteFile(path, []byte(saved.Stdout), 0o600))
		switch offline := generate("--from", path); {
		case warning != "":
			offline.Expect(t, 0, warning)
		case strings.Contains(offline.Stderr, "incomplete"):
			t.Errorf("%s: %s", command, offline.Stderr)
		case offline.Stdout != live:
			t.Errorf("%s: %s", command, cmp.Diff(live, offline.Stdout))
		}
	}
}
