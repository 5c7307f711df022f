package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
)

var errUndone = errors.New("the rules were gone before they were confirmed: the node rebooted, something removed " +
	"them, or its undo fired; if the cluster is merely slow, raise --confirm-within")

func check(ctx context.Context, rules string) (wire.Nothing, error) {
	describable := func() error { // or the rules could not be read back
		_, err := describeTable(ctx)
		return err
	}
	if err := inEmptyNamespace(ctx, rules, describable); err != nil {
		return wire.Nothing{}, fmt.Errorf("the rules do not load: %w", err)
	}
	if err := rehearse(ctx); err != nil {
		return wire.Nothing{}, fmt.Errorf("the undo does not work, so no rule is safe to try: %w", err)
	}
	return wire.Nothing{}, nil
}

func status(ctx context.Context, _ wire.Nothing) (s wire.Tenure, err error) {
	state, err := readTables()
	if err != nil {
		return s, err
	}
	s.Holder, s.Revision = state.Owner(), state.Revision
	links, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) { // as when a pod starts meanwhile
		return s, err
	}
	for _, link := range links {
		if link.Attrs().MasterIndex == 0 { // or else the input hook sees the master
			s.Interfaces = append(s.Interfaces, link.Attrs().Name)
		}
	}
	if s.BootRules, err = readState(bootRules); err != nil {
		return s, err
	}
	// A unit that was disabled or deleted loads nothing, whatever the file holds.
	if s.BootRules != "" && !enabled(ctx, bootUnit) {
		s.BootRules = ""
	}
	if s.BootRules != "" {
		s.BootFault = bootFault()
	}
	if s.PoolRules, s.PoolHolder, err = poolRules(ctx); err != nil {
		return s, err
	}
	if s.PoolRules != "" && s.BootRules == "" {
		s.PoolUnitText, _ = readState(poolUnitFile) // what cannot be read is not the unit either
		s.BootFault = dropInFault(poolUnitFile)
	}
	undo, err := readUndo()
	if undo.Holder != "" && armed(ctx, undoUnit, spareUnit) {
		s.Trying, s.TriedBy = undo.Holder, undo.By
	}
	return s, err
}

func load(ctx context.Context, trial wire.Trial) (wire.Nothing, error) {
	now, err := status(ctx, wire.Nothing{})
	switch {
	case err != nil:
		return wire.Nothing{}, err
	case now.Trying != "" && now.Trying != trial.Holder:
		return wire.Nothing{}, now.Busy()
	case now.Holder == trial.Holder: // an earlier attempt's reply was lost, and its undo is the right one
		return extend(ctx, trial)
	case now.Holder != trial.Replaces:
		return wire.Nothing{}, fmt.Errorf("table inet %s changed hands since it was checked, from %q to %q",
			nftable.Table, trial.Replaces, now.Holder)
	default:
		if err := saveUndo(ctx, trial, now); err != nil {
			return wire.Nothing{}, fmt.Errorf("preparing the undo: %w", err)
		}
	}
	if err := arm(ctx, undoUnit, undoFile, trial.UndoAfter); err != nil {
		return wire.Nothing{}, fmt.Errorf("arming the undo: %w", err)
	}
	if trial.KeepDrops {
		// An nft that cannot give an element a counter loses the records, and must not lose the rules for it.
		if before, err := inspect(ctx, wire.Nothing{}); err == nil && len(before.Drops) > 0 &&
			loadRules(ctx, trial.Rules+recordsAgain(before.Drops)) == nil {
			return wire.Nothing{}, nil
		}
	}
	return wire.Nothing{}, loadRules(ctx, trial.Rules)
}

func extend(ctx context.Context, trial wire.Trial) (wire.Nothing, error) {
	if err := stillHeld(trial.Holder); err != nil {
		return wire.Nothing{}, err
	}
	// Between two timers the node has no undo, so a spare one covers the moment.
	if !armed(ctx, spareUnit) {
		if err := arm(ctx, spareUnit, undoFile, trial.UndoAfter); err != nil {
			return wire.Nothing{}, fmt.Errorf("arming the undo: %w", err)
		}
	}
	if err := arm(ctx, undoUnit, undoFile, trial.UndoAfter); err != nil {
		return wire.Nothing{}, fmt.Errorf("arming the undo: %w", err)
	}
	return wire.Nothing{}, errors.Join(disarm(ctx, spareUnit), stillHeld(trial.Holder))
}

func confirm(ctx context.Context, trial wire.Trial) (wire.Nothing, error) {
	if err := stillHeld(trial.Holder); err != nil {
		return wire.Nothing{}, err
	}
	if err := disarm(ctx, undoUnit, spareUnit); err != nil {
		return wire.Nothing{}, fmt.Errorf("disarming the undo: %w", err)
	}
	if err := stillHeld(trial.Holder); err != nil { // it may have fired in between
		return wire.Nothing{}, err
	}
	if !trial.Persist {
		return wire.Nothing{}, unpersist(ctx) // or a reboot would bring back older rules
	}
	return wire.Nothing{}, persist(ctx, trial.Rules)
}

func stillHeld(holder string) error {
	state, err := readTables()
	if err == nil && state.Holder != holder {
		return errUndone
	}
	return err
}

func revert(ctx context.Context, holder string) (wire.Nothing, error) {
	undo, err := readUndo()
	if err != nil || undo.Holder != holder {
		return wire.Nothing{}, err
	}
	// The table goes back while the undo is still armed, and whatever systemd then says.
	if err = stillHeld(holder); err == nil {
		_, err = run(ctx, "", "nft", "-f", undoFile)
	}
	if err != nil && !errors.Is(err, errUndone) {
		return wire.Nothing{}, err
	}
	if err := disarm(ctx, undoUnit, spareUnit); err != nil {
		return wire.Nothing{}, err
	}
	if undo.BootRules == "" {
		err = unpersist(ctx)
	} else {
		err = persist(ctx, undo.BootRules)
	}
	if err != nil {
		return wire.Nothing{}, err
	}
	return wire.Nothing{}, deleteState(undoFile, undoRecord)
}

func remove(ctx context.Context, prefix string) (wire.Tenure, error) {
	meant := func(holder string) bool { return holder != "" && strings.HasPrefix(holder, prefix) }
	// Rules that are only on trial give way to what they replaced, which may not be ours to remove.
	if now, err := status(ctx, wire.Nothing{}); err == nil && meant(now.Trying) {
		if _, err := revert(ctx, now.Trying); err != nil {
			return wire.Tenure{}, err
		}
	}
	state, err := readTables()
	if err == nil && meant(state.Holder) {
		err = deleteTable(nftable.Table)
	}
	if err == nil {
		_, err = endObservation(ctx, prefix)
	}
	if err != nil {
		return wire.Tenure{}, err
	}
	if _, err := os.Stat(stateDir); err != nil {
		return status(ctx, wire.Nothing{})
	}

	undo, undoErr := readUndo()
	boot, bootErr := readState(bootRules)
	if err = errors.Join(undoErr, bootErr); err == nil && meant(undo.Holder) {
		err = errors.Join(disarm(ctx, undoUnit, spareUnit), deleteState(undoFile, undoRecord))
	}
	if err == nil && meant(wire.HolderOf(boot)) {
		err = unpersist(ctx)
	}
	if err = errors.Join(err, endRehearsal(ctx)); err != nil {
		return wire.Tenure{}, err
	}
	return status(ctx, wire.Nothing{})
}
