package audit_test

import (
	"slices"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/internal/audit"
	"github.com/commatrix-tests/commatrix-tests/internal/target/targettest"
)

func TestIPv6SourcesAreNotNeededWhereNodesHaveOnlyIPv4(t *testing.T) {
	m := targettest.Matrix("master tcp/1 192.0.2.0/24,2001:db8::/48")
	lacking := []string{"missing tcp/1 master 2001:db8::/48"}
	for name, test := range map[string]struct {
		cluster audit.Cluster
		want    []string
	}{
		"IPv4":       {targettest.Located(m, false), nil},
		"dual stack": {targettest.Located(m, true), lacking},
		"not known":  {audit.FromMatrix(m), lacking},
	} {
		for _, place := range []audit.Place{audit.Perimeter, audit.Edge} {
			needs := test.cluster.Needs(place, false)
			found := func(rule string) []string {
				return targettest.Summary(audit.Compare(needs, policy(t, rule)).Findings)
			}
			if got := found("allow tcp/1 192.0.2.0/24"); !slices.Equal(got, test.want) {
				t.Errorf("%s, place %d: got %q, want %q", name, place, got, test.want)
			}
			if got := found("allow tcp/1 192.0.2.0/24 2001:db8::/48"); len(got) > 0 {
				t.Errorf("%s, place %d: the row's own sources give %q", name, place, got)
			}
			if from := needs.Openings()[0].From; len(from.Networks) != 1+len(test.want) {
				t.Errorf("%s, place %d: opened to %s", name, place, from)
			}
		}
	}
}
