package agent

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
)

func check(ctx context.Context, rules string) (wire.Nothing, error) {
	if _, err := listInEmptyNamespace(ctx, rules); err != nil {
		return wire.Nothing{}, fmt.Errorf("the rules do not load: %w", err)
	}
	if err := rehearse(ctx); err != nil {
		return wire.Nothing{}, fmt.Errorf("the undo does not work, so no rule is safe to try: %w", err)
	}
	return wire.Nothing{}, nil
}

func load(ctx context.Context, trial wire.Trial) (wire.Nothing, error) {
	state, err := readTables()
	if err != nil {
		return wire.Nothing{}, err
	}
	if state.Loaded && state.Holder == "" {
		return wire.Nothing{}, fmt.Errorf("table inet %s exists and is not the suite's", recorder.Table)
	}
	if err := arm(ctx, undoUnit, recorder.Table, trial.UndoAfter); err != nil {
		return wire.Nothing{}, fmt.Errorf("arming the undo: %w", err)
	}
	return wire.Nothing{}, loadRules(ctx, trial.Rules)
}

func confirm(ctx context.Context, confirmation wire.Confirmation) (wire.Nothing, error) {
	// First disarm, then look: the other way round the undo could fire in between.
	if err := disarm(ctx, undoUnit); err != nil {
		return wire.Nothing{}, fmt.Errorf("disarming the undo: %w", err)
	}
	state, err := readTables()
	switch {
	case err != nil:
		return wire.Nothing{}, err
	case state.Holder == "":
		return wire.Nothing{}, errors.New("the undo removed the rules before they were confirmed: " +
			"if the cluster is merely slow, raise --confirm-within")
	case confirmation.Persist:
		return wire.Nothing{}, persist(ctx, confirmation.Rules)
	}
	return wire.Nothing{}, nil
}

func remove(ctx context.Context, _ wire.Nothing) (wire.State, error) {
	state, err := readTables()
	if err != nil {
		return state, err
	}
	// The table goes while the undo is still armed, and whatever systemd then says.
	if state.Holder != "" {
		if err := deleteTable(recorder.Table); err != nil {
			return state, err
		}
	}
	if _, err := os.Stat(stateDir); err == nil {
		err = errors.Join(disarm(ctx, undoUnit), disarm(ctx, rehearsalUnit), deleteTable(scratchTable), unpersist(ctx))
		if err != nil {
			return state, err
		}
		if err := os.RemoveAll(stateDir); err != nil {
			return state, err
		}
	}
	return readTables()
}
