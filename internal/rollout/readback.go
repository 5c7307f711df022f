package rollout

import (
	"context"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// ReadBack compares the table in each node's kernel with that node's rules, both as the node's own nft lists them.
func (r *Rollout) ReadBack(ctx context.Context, nodes []string) verdict.Verdict {
	step := r.Progress.Start("reading the rules back")
	byNode, failed := fanout.Map(ctx, step, nodes, func(ctx context.Context, node string) (v verdict.Verdict, _ error) {
		listings, err := remote.Call(ctx, r.Agents.OnHost(node), wire.List, r.Rules[node])
		switch {
		case err != nil:
			return v, err
		case listings.Live == "":
			v.Failf(matrix.Missing, matrix.Flow{}, "node %s has no table inet %s: its rules were flushed, "+
				"or lost in a reboot", node, recorder.Table)
		case listings.Live != listings.Rendered:
			v.Failf(matrix.Excess, matrix.Flow{}, "the rules on node %s are not as rendered:\n%s", node, differences(listings))
		}
		return v, nil
	})
	_ = step.End(failed.Err())
	return verdict.Gather(byNode, failed)
}

func differences(listings wire.Listings) string {
	rendered, live := strings.Split(listings.Rendered, "\n"), strings.Split(listings.Live, "\n")
	var lines []string
	only := func(label string, side, other []string) {
		for _, line := range side {
			if !slices.Contains(other, line) {
				lines = append(lines, "  "+label+strings.TrimSpace(line))
			}
		}
	}
	only("lacking: ", rendered, live)
	only("extra:   ", live, rendered)
	if len(lines) == 0 {
		return "  the same lines, but moved or repeated"
	}
	return strings.Join(lines, "\n")
}

// Inspect returns the state of each node's firewall.
func Inspect(ctx context.Context, agents *remote.Agents, nodes []string) (map[string]wire.State, fanout.Errors) {
	return fanout.Map(ctx, nil, nodes, func(ctx context.Context, node string) (wire.State, error) {
		return remote.Call(ctx, agents.OnHost(node), wire.Inspect, wire.Nothing{})
	})
}

// Lost finds the other programs' tables and base chains that a node had before and has no longer. Their contents are
// not compared: network plugins rewrite them all the time.
func Lost(node string, before, now wire.State) verdict.Verdict {
	var v verdict.Verdict
	for _, object := range before.Foreign {
		if !slices.Contains(now.Foreign, object) {
			v.Failf(matrix.Missing, matrix.Flow{}, "node %s had %s before the rules, and has it no longer", node, object)
		}
	}
	v.Notef("node %s had %d tables and base chains of other programs", node, len(before.Foreign))
	return v
}
