package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/agent/wire"
	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
	"github.com/commatrix-tests/commatrix-tests/internal/recorder"
)

// muzzle is a drop-in that takes the stop command from the distribution's unit. It is gone after a boot at the latest.
const muzzle = "/run/systemd/system/" + wire.PoolUnit + ".d/commatrix.conf"

// poolRules returns the rules of our table that the MachineConfig's unit loads at boot, and their holder.
func poolRules(ctx context.Context) (rules, holder string, err error) {
	if rules, err = readState(wire.PoolRules); !strings.Contains(rules, recorder.Table) || !enabled(ctx, wire.PoolUnit) {
		return "", "", err
	}
	return rules, cmp.Or(wire.HolderOf(rules), wire.Unmarked), nil
}

func suspend(ctx context.Context, _ wire.Nothing) (wire.Nothing, error) {
	now, err := status(ctx, wire.Nothing{})
	if err != nil || now.Holder != now.PoolHolder {
		return wire.Nothing{}, err
	}
	return wire.Nothing{}, deleteTable(recorder.Table)
}

func handBack(ctx context.Context, prefix string) (wire.Nothing, error) {
	rules, holder, err := poolRules(ctx)
	switch {
	case err != nil, strings.HasPrefix(holder, prefix): // the operator has not come to this node
		return wire.Nothing{}, err
	case holder == "":
		return wire.Nothing{}, retireUnit(ctx)
	}
	state, err := readTables()
	if err != nil || state.Loaded && !strings.HasPrefix(state.Holder, prefix) {
		return wire.Nothing{}, err
	}
	// Neither that file nor its unit is ours, and either may flush. A listing of the one table cannot.
	listing, err := listInEmptyNamespace(ctx, rules)
	if err != nil {
		return wire.Nothing{}, fmt.Errorf("loading %s: %w", wire.PoolRules, err)
	}
	return wire.Nothing{}, loadRules(ctx, dropTable(recorder.Table)+listing)
}

// retireUnit stops the unit that a deleted MachineConfig has left active. It is the distribution's again by now, so
// anybody's stop or restart would flush every table.
func retireUnit(ctx context.Context) (err error) {
	_, inactive := run(ctx, "", "systemctl", "is-active", "--quiet", wire.PoolUnit)
	if _, absent := os.Stat(muzzle); inactive != nil && absent != nil || enabled(ctx, wire.PoolUnit) {
		return nil
	}
	reload := func() error {
		_, err := run(ctx, "", "systemctl", "daemon-reload")
		return err
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(muzzle))
		_ = os.Remove(filepath.Dir(muzzle)) // which fails, rightly, if it holds anything else
		err = errors.Join(err, reload())
	}()
	if err := atomicfile.Write(muzzle, []byte("[Service]\nExecStop=\nExecStopPost=\n"), 0o644); err != nil {
		return err
	}
	if err := reload(); err != nil {
		return err
	}
	// Another drop-in may come after ours, or systemd may not have been allowed to read it.
	commands, err := run(ctx, "", "systemctl", "show", "--value", "--property=ExecStop,ExecStopPost", wire.PoolUnit)
	if err != nil || strings.TrimSpace(commands) != "" {
		return err
	}
	return stopUnits(ctx, wire.PoolUnit)
}
