//go:build linux

package integration

import (
	"testing"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

// With no cluster to reach, any other error than that shows that the flags were checked first.
func TestAnE2EPresetThatCannotRunChangesNothing(t *testing.T) {
	env := append([]string{"PATH=" + t.TempDir()}, noKubeconfig...)
	for text, args := range map[string][]string{
		"needs openshift-tests":     {"--e2e", "openshift-tests"},
		"--e2e-binary ./absent":     {"--e2e", "kubernetes", "--e2e-binary", "./absent"},
		`--e2e "origin" is neither`: {"--e2e", "origin", "--e2e-command", "true"},
		"they need --e2e":           {"--e2e-suite", "openshift/conformance/serial"},
		"and no --e2e-command":      {"--e2e", "kubernetes", "--e2e-command", "true", "--e2e-arg=-v"},
		"names no cluster":          {"--e2e", "kubernetes", "--e2e-command", "true"},
	} {
		_, wait := start(t, env, append([]string{"--suite", "e2e"}, args...)...)
		wait().expectCouldNotRun(t, text)
	}
	program.Run(t, tests(t, env, "run", "--suite", "firewall", "--e2e", "kubernetes")).Expect(t, 2, "--e2e would not run")
}
