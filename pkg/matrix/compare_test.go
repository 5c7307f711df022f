package matrix_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func ExampleCompare() {
	sshd := matrix.Reason{Owner: matrix.Owner{Service: "sshd"}}
	left := matrix.New(tcp(matrix.EveryGroup, 22, 22, sshd), tcp("master", 9000, 9999))
	right := matrix.New(tcp("master", 22, 22), tcp("master", 9000, 9899), tcp("worker", 80, 80))
	for _, finding := range matrix.Compare(left, right) {
		fmt.Printf("%s: %s\n", finding.Kind, finding.Message)
	}
	// Output:
	// missing: only the left matrix has tcp/9900-9999 on "master"
	// missing: only the left matrix has tcp/22 on "worker", for "sshd"
	// excess: only the right matrix has tcp/80 on "worker"
}

func TestCompareKeepsDirectionsApart(t *testing.T) {
	in := tcp(matrix.EveryGroup, 53, 53)
	out := in
	out.Direction = matrix.Egress
	want := []matrix.Finding{
		matrix.NewFinding(matrix.Missing, out, "only the left matrix has egress tcp/53 on every group"),
		matrix.NewFinding(matrix.Excess, in, "only the right matrix has tcp/53 on every group"),
	}
	if diff := cmp.Diff(want, matrix.Compare(matrix.New(out), matrix.New(in))); diff != "" {
		t.Error(diff)
	}
}

func TestCompareAgreesWithPortByPort(t *testing.T) {
	const lowest = 65528
	flows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) matrix.Flow {
		low := rapid.Uint16Min(lowest).Draw(t, "low")
		flow := tcp(rapid.SampledFrom([]string{matrix.EveryGroup, "master", "worker"}).Draw(t, "group"),
			low, rapid.Uint16Min(low).Draw(t, "high"), matrix.Reason{Optional: rapid.Bool().Draw(t, "optional")})
		flow.Protocol = rapid.SampledFrom([]matrix.Protocol{matrix.TCP, matrix.UDP}).Draw(t, "protocol")
		return flow
	}), 0, 6)
	each := func(group string, protocol matrix.Protocol, low, high uint16) (points []string) {
		for port := int(low); port <= int(high); port++ {
			points = append(points, fmt.Sprint(group, " ", protocol, " ", port))
		}
		return points
	}
	rapid.Check(t, func(t *rapid.T) {
		left, right := flows.Draw(t, "left"), flows.Draw(t, "right")
		named := map[string]bool{}
		for _, f := range slices.Concat(left, right) {
			named[f.Group] = true
		}
		if len(named) > 1 {
			delete(named, matrix.EveryGroup)
		}
		points := func(side []matrix.Flow, kind matrix.FindingKind) map[string]matrix.FindingKind {
			all := map[string]matrix.FindingKind{}
			for _, f := range side {
				for group := range named {
					if f.Group != group && f.Group != matrix.EveryGroup {
						continue
					}
					for _, point := range each(group, f.Protocol, f.Ports.Min, f.Ports.Max) {
						all[point] = kind
					}
				}
			}
			return all
		}
		l, r := points(left, matrix.Missing), points(right, matrix.Excess)
		want := maps.Clone(l)
		maps.Copy(want, r)
		maps.DeleteFunc(want, func(point string, _ matrix.FindingKind) bool { return l[point] != "" && r[point] != "" })

		findings := matrix.Compare(matrix.New(left...), matrix.New(right...))
		got := map[string]matrix.FindingKind{}
		var firsts []string
		for _, f := range findings {
			covered := each(f.Group, f.Protocol, f.MinPort, f.MaxPort)
			firsts = append(firsts, covered[0])
			for _, point := range covered {
				got[point] = f.Kind
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || findings == nil || !slices.IsSorted(firsts) {
			t.Fatalf("got %#v\n%s", findings, diff)
		}
	})
}
