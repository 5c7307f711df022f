package matrix_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func prefixes(list string) (all []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func TestResolve(t *testing.T) {
	known := matrix.Networks{
		Cluster: prefixes("fd00::/8 10.0.0.0/8"),
		Groups: map[string][]netip.Prefix{
			"master": prefixes("10.0.0.2/32 10.0.0.1/32"), "empty": nil, "sloppy": prefixes("10.1.2.3/16 ::ffff:10.2.0.0/112"),
			"broken": {{}},
		},
		Local: map[string][]netip.Prefix{"worker": prefixes("10.128.0.0/23")},
	}
	for _, c := range []struct {
		networks             matrix.Networks
		group, sources, want string
	}{
		{known, "worker", "", "[0.0.0.0/0 ::/0]"},
		{known, "worker", "any,typo", "[0.0.0.0/0 ::/0]"},
		{known, "worker", "master", "[10.0.0.1/32 10.0.0.2/32]"},
		{known, "worker", "master,cluster,local,10.0.0.0/9", "[10.0.0.0/8 fd00::/8]"},
		{known, "worker", "local,192.0.2.1", "[10.128.0.0/23 192.0.2.1/32]"},
		{known, "worker", "::/0,10.0.0.0/8", "[10.0.0.0/8 ::/0]"},
		{known, "worker", "::ffff:192.0.2.1", "[192.0.2.1/32]"},
		{known, "worker", "sloppy", "[10.1.0.0/16 10.2.0.0/16]"},
		{known, "worker", "empty", "[]"},
		{known, "worker", "master,typo", `tcp/80 has the source "typo", whose addresses are not known`},
		{known, "worker", "broken", `tcp/80 has the source "broken", one of whose networks is not valid`},
		{known, "edge", "local", `tcp/80 has the source "local", whose addresses are not known`},
		{matrix.Networks{}, "worker", "cluster", `tcp/80 has the source "cluster", whose addresses are not known`},
	} {
		sources, err := matrix.ParseSources(c.sources)
		if err != nil {
			t.Fatal(err)
		}
		networks, err := c.networks.Resolve(tcp(c.group, 80, 80, matrix.Reason{Sources: sources}))
		got := fmt.Sprint(networks)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q on %s: got %s, want %s", c.sources, c.group, got, c.want)
		}
	}
}
