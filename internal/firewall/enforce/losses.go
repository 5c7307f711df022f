package enforce

import (
	"context"
	"errors"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/firewall/drops"
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/remote"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
)

// Record is what a node has dropped in the last hour, or would have.
type Record struct {
	Losses []drops.Loss
	Audit  bool
	// Full lists the classes of drops for which it has no more room.
	Full []nftable.Class
}

// Dropped reads a node's record, and holds it against what the node receives now.
func (s Site) Dropped(ctx context.Context, survey *judge.Survey, node string) (Record, error) {
	if err := survey.Unread[node]; err != nil {
		return Record{}, err
	}
	state, err := remote.Call(ctx, s.Agents.OnHost(node), wire.Inspect, wire.Nothing{})
	if err != nil {
		return Record{}, err
	}
	if !state.Recording {
		return Record{}, errors.New(`it has no rules that record drops: start with "firewall apply --audit"`)
	}
	listings, err := remote.Call(ctx, s.Agents.OnHost(node), wire.List, "")
	if err != nil {
		return Record{}, err
	}
	log := drops.NewLog(node, time.Now())
	log.AddDrops(state, time.Now())
	log.AddListeners(survey.Readings[node], time.Now())
	return Record{log.Losses(drops.RefereeInForce(node, survey, listings.Loaded)), listings.Loaded.Audit, state.Full}, nil
}
