package metalstack_test

import (
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestRulesThatTheFilesDoNotShowAreUnknown(t *testing.T) {
	fresh, edited := named("c, generation: 1", template(oneAndTwoIn)), named("c, generation: 2", template(oneAndTwoIn))
	later := policy("p", "{ingress: [{ports: [{port: 1, endPort: 2}]}]}")
	unknown := []string{"unknown"}
	for name, c := range map[string]struct {
		files, want []string
		warns       bool
	}{
		"edited before it is used":  {files: []string{edited, allocationOf("a", "")}},
		"used and never edited":     {files: []string{fresh, allocationOf("a", made)}, warns: true},
		"used and edited":           {files: []string{edited, allocationOf("a", made)}, want: unknown},
		"perhaps used, and edited":  {files: []string{ownedBy("a", edited)}, want: unknown},
		"a policy has taken over":   {files: []string{edited, allocationOf("a", made), later}},
		"no allocation":             {files: []string{clusterOf("a", "a"), later}, want: unknown},
		"no template":               {files: []string{clusterOf("a", "a"), allocationOf("a", ""), later}, want: unknown},
		"no template or cluster":    {files: []string{allocationOf("a", ""), later}, want: unknown},
		"another template is there": {files: []string{allocationOf("a", ""), named("d", fresh)}, want: unknown},
	} {
		t.Run(name, func(t *testing.T) {
			v := located("master tcp/1-2 any").Audit(t, targettest.Files(c.files...))
			targettest.Expect(t, v.Findings, c.want...)
			if mentions(v.Warnings, "keeps the rules that it was made with") != c.warns {
				t.Errorf("warnings: %q", v.Warnings)
			}
		})
	}
}
