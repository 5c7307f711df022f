package matrix_test

import (
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestParseSources(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "",
		" Master, 10.1.2.3/8 ;master ": "10.0.0.0/8,master",
		"192.0.2.1 2001:DB8::1":        "192.0.2.1/32,2001:db8::1/128",
		"cluster,any,10.0.0.0/8":       "any",
	} {
		if got, err := matrix.ParseSources(text); err != nil || got.String() != want {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"10.0.0.0/33", "10.0.0", "10.0.0.1-10.0.0.9", "fe80::1%eth0", "a}accept", "=cmd"} {
		if _, err := matrix.ParseSources("master," + text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q gives %v, want an error that names it", text, err)
		}
	}
}

func TestAFlowsSourcesAreThoseThatItsReasonsState(t *testing.T) {
	var flows []matrix.Flow
	for _, text := range []string{"master", "", "10.0.0.0/8,master"} {
		sources, _ := matrix.ParseSources(text)
		flows = append(flows, matrix.Flow{Protocol: matrix.TCP, Reasons: []matrix.Reason{{Sources: sources}}})
	}
	if got := matrix.New(flows...).Flows()[0].Sources().String(); got != "10.0.0.0/8,master" {
		t.Errorf("the sources are %q", got)
	}
}
