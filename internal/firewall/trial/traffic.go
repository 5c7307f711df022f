package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/drops"
	"github.com/commatrix-tests/commatrix-tests/internal/firewall/rollout"
	"github.com/commatrix-tests/commatrix-tests/internal/kube/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/progress"
	"github.com/commatrix-tests/commatrix-tests/pkg/ruleset"
)

const namedPorts = 5

// traffic is what the nodes have dropped since they got the rules.
type traffic struct {
	Trial
	logs     map[string]*drops.Log
	referees map[string]drops.Referee
}

func newTraffic(t Trial) *traffic {
	seen := &traffic{t, map[string]*drops.Log{}, map[string]drops.Referee{}}
	decisions := t.Plan.Survey.Decide(t.Plan.Open, t.Plan.Rules)
	for _, node := range t.Rollout.Nodes() {
		seen.logs[node] = drops.NewLog(node, time.Now())
		seen.referees[node] = drops.NewReferee(t.Plan.Survey, node, decisions)
	}
	return seen
}

func (t *traffic) watch(ctx context.Context, nodes []string) error {
	cut, failed := fanout.Map(ctx, nil, nodes, t.read)
	undecided := &rollout.Undecided{Seen: true}
	for _, node := range nodes {
		undecided.Receivers = append(undecided.Receivers, cut[node]...)
	}
	switch {
	case len(undecided.Receivers) > 0:
		return undecided
	case len(failed) > 0:
		return fmt.Errorf("could not watch the traffic of %w", failed)
	}
	return nil
}

// read takes the drops before the receivers, so that whoever lost a packet and is still there is seen.
func (t *traffic) read(ctx context.Context, node string) (cut []rollout.Receiver, _ error) {
	if !t.Plan.Enforces(node) {
		return nil, nil
	}
	state, err := remote.Call(ctx, t.Rollout.Agents.OnHost(node), wire.Inspect, wire.Nothing{})
	if err != nil {
		return nil, err
	}
	reading, err := t.Reader.Glance(ctx, node)
	if err != nil {
		return nil, err
	}
	if t.Plan.Survey.Profile.ControlPlane == "External" {
		reading = reading.OnHostedNode()
	}
	log := t.logs[node]
	log.AddDrops(state, time.Now())
	log.AddListeners(reading, time.Now())
	for _, loss := range log.Losses(t.referees[node]) {
		if loss.Kind == drops.Needed && !t.Plan.Forced(loss.Row) {
			r := rollout.Receiver{Node: node, Row: loss.Row, What: loss.Why + "; it lost " + loss.Amount()}
			if loss.Fate == ruleset.Restricted {
				r.Row = rollout.Admitting(r.Row, loss.Sources)
			}
			cut = append(cut, r)
		}
	}
	if len(cut) == 0 && len(state.Full) > 0 {
		// A scan can fill the record, and must neither end the trial nor hide a receiver that has just started.
		cut = t.Plan.UndecidedOn(node, reading)
		for i := range cut {
			cut[i].What += "; the record of drops is full, so what it lost is not known"
		}
	}
	return cut, nil
}

// report says what was dropped without harm.
func (t *traffic) report() {
	for _, node := range t.Rollout.Nodes() {
		ports := map[drops.Kind][]string{}
		for _, loss := range t.logs[node].Losses(t.referees[node]) {
			if name := loss.Flow.String(); !slices.Contains(ports[loss.Kind], name) {
				ports[loss.Kind] = append(ports[loss.Kind], name)
			}
		}
		for _, kind := range []drops.Kind{drops.Attempt, drops.Denied, drops.Noise} {
			if len(ports[kind]) > 0 {
				t.Rollout.Progress.Printf("node %s dropped (%s): %s", node, kind, progress.Abridge(ports[kind], namedPorts))
			}
		}
		if t.logs[node].Overflowed() {
			t.Rollout.Progress.Warn(fmt.Sprintf("node %s dropped more than %d kinds of traffic, as under a scan. All its "+
				"receivers have rows, but a client that their sources leave out may have gone unseen", node, nftable.Size))
		}
	}
}
