package matrix_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func TestParsePortRange(t *testing.T) {
	for text, want := range map[string]string{"22": "22", "1 - 65535": "1-65535", "80-80": "80", "080": "80"} {
		if got, err := matrix.ParsePortRange(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "65536", "-1", "1-", "ssh", "90-80", "1-2-3", "+22", "0x16"} {
		if _, err := matrix.ParsePortRange(text); err == nil || !strings.Contains(err.Error(), `"`+text+`"`) {
			t.Errorf("%q: got %v, want an error that quotes it", text, err)
		}
	}
}

// Both ends of the port space are tried, since that is where the arithmetic can wrap.
func TestPortSetAgreesWithASetOfNumbers(t *testing.T) {
	const width = 24
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]uint16{0, 65536 - width}).Draw(t, "base")
		anyRange := rapid.Custom(func(t *rapid.T) matrix.PortRange {
			a, b := rapid.Uint16Max(width-1).Draw(t, "a"), rapid.Uint16Max(width-1).Draw(t, "b")
			return matrix.PortRange{Min: base + min(a, b), Max: base + max(a, b)}
		})
		left, right := rapid.SliceOfN(anyRange, 0, 5).Draw(t, "left"), rapid.SliceOfN(anyRange, 0, 5).Draw(t, "right")
		has := func(ranges []matrix.PortRange, port int) bool {
			for _, r := range ranges {
				if int(r.Min) <= port && port <= int(r.Max) {
					return true
				}
			}
			return false
		}

		rest := matrix.NewPortSet(left...).Subtract(matrix.NewPortSet(right...))
		asked := anyRange.Draw(t, "asked")
		all, some := true, false
		for port := int(asked.Min); port <= int(asked.Max); port++ {
			in := has(left, port) && !has(right, port)
			all, some = all && in, some || in
		}
		if rest.Contains(asked) != all || rest.Overlaps(asked) != some {
			t.Fatalf("%v: Contains %v, Overlaps %v; want %v, %v",
				rest.Ranges(), rest.Contains(asked), rest.Overlaps(asked), all, some)
		}
		for i, ranges := 1, rest.Ranges(); i < len(ranges); i++ {
			if int(ranges[i].Min) <= int(ranges[i-1].Max)+1 {
				t.Fatalf("%v is not merged", ranges)
			}
		}
	})
}
