package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

func flow(group, text string, reasons ...matrix.Reason) matrix.Flow {
	f, err := matrix.ParseFlow(text)
	if err != nil {
		panic(err)
	}
	f.Group, f.Reasons = group, reasons
	return f
}

func TestForRunOnlyAppends(t *testing.T) {
	testPorts := matrix.New(flow("", "udp/53"), flow("", "tcp/80-90"), flow("", "tcp/85-95"))
	const want = `the rules

# Added for one run of commatrix-tests.
add chain inet openshift_filter held_by_run-1
add element inet openshift_filter test_ports_tcp { 80-95 }
add element inet openshift_filter test_ports_udp { 53 }
`
	if got := ForRun("the rules\n", "run-1", testPorts); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWaves(t *testing.T) {
	cases := map[string]struct {
		rules map[string]string
		want  string
	}{
		"one node":          {map[string]string{"m": "master"}, "[[m]]"},
		"one text":          {map[string]string{"c": "x", "a": "x", "b": "x"}, "[[a] [b c]]"},
		"workers first":     {map[string]string{"m1": "longer", "m2": "longer", "w1": "x", "w2": "x"}, "[[w1] [m1] [w2 m2]]"},
		"texts of one size": {map[string]string{"a": "x", "b": "y", "c": "x"}, "[[a] [b] [c]]"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			waves := slices.DeleteFunc((&Rollout{Rules: c.rules}).waves(), func(wave []string) bool { return len(wave) == 0 })
			if got := fmt.Sprint(waves); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// threeNodes is applied to a, then m, then b.
var threeNodes = map[string]string{"a": "worker", "b": "worker", "m": "control plane"}

func TestApply(t *testing.T) {
	const (
		kept   = "load confirm (loaded)"
		undone = "\nThe rules were undone on every node"
	)
	broken := errors.New("broken")
	cases := map[string]struct {
		faults map[string]error
		// cutOff is the node whose verification fails.
		cutOff, err, nodes string
	}{
		"all is well": {err: "<nil>", nodes: "a: " + kept + "; b: " + kept + "; m: " + kept},
		"the first node is cut off": {
			cutOff: "a", err: "node a: broken" + undone, nodes: "a: load remove; b:; m:",
		},
		"the last node is cut off": {
			cutOff: "b", err: "node b: broken" + undone,
			nodes: "a: load confirm remove; b: load remove; m: load confirm remove",
		},
		"a load fails": {
			faults: map[string]error{"m load": broken}, err: "node m: loading the rules: broken" + undone,
			nodes: "a: load confirm remove; b:; m: load remove",
		},
		"a confirmation fails": {
			faults: map[string]error{"a confirm": broken}, err: "node a: confirming the rules: broken" + undone,
			nodes: "a: load confirm remove; b:; m:",
		},
		"the undoing fails too": {
			cutOff: "a", faults: map[string]error{"a remove": broken},
			err: "node a: broken\nthe rules could not be undone on node a: broken", nodes: "a: load remove (loaded); b:; m:",
		},
		"replies are lost": {
			faults: map[string]error{"a digest": errLostReply, "m load": errLostReply}, err: "<nil>",
			nodes: "a: " + kept + "; b: " + kept + "; m: load " + kept,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r, nodes := newRollout(t, threeNodes, c.faults)
			err := r.Apply(t.Context(), func(_ context.Context, node string) error {
				if node == c.cutOff {
					return broken
				}
				return nil
			})
			if fmt.Sprint(err) != c.err || nodes.String() != c.nodes {
				t.Errorf("got  %q and %q\nwant %q and %q", fmt.Sprint(err), nodes, c.err, c.nodes)
			}
		})
	}
}

func TestAfterAnInterruptRemoveKnowsWhatWasTouched(t *testing.T) {
	r, nodes := newRollout(t, threeNodes, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := r.Apply(ctx, func(_ context.Context, node string) error {
		if node == "m" {
			cancel()
		}
		return ctx.Err()
	})
	if !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "undone") {
		t.Errorf("got %v, want the interrupt and no claim that anything was undone", err)
	}
	const want = "a: load confirm (loaded); b:; m: load remove"
	if err := r.Remove(t.Context(), func(node string) bool { return node == "a" }); err != nil || nodes.String() != want {
		t.Errorf("got %v and %q, want %q", err, nodes, want)
	}
}

func TestCheckAsksEveryNodeAndLoadsNothing(t *testing.T) {
	r, nodes := newRollout(t, threeNodes, map[string]error{"b check": errors.New("the node has no nft")})
	err := r.Check(t.Context())
	if fmt.Sprint(err) != "node b: the node has no nft" || nodes.String() != "a: check; b: check; m: check" {
		t.Errorf("got %v and %q", err, nodes)
	}
}
