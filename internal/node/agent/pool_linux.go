package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
	"github.com/commatrix-tests/commatrix-tests/internal/nftable"
	"github.com/commatrix-tests/commatrix-tests/internal/node/agent/wire"
)

const poolUnitFile = "/etc/systemd/system/" + wire.PoolUnit

// The muzzle is a drop-in that takes from the distribution's unit the commands that flush. A boot ends it.
const (
	muzzleFile = "/run/systemd/system/" + wire.PoolUnit + ".d/commatrix.conf"
	muzzleText = "[Service]\nExecStop=\nExecStopPost=\nExecReload=\nExecReload=/bin/true\n"
)

// poolRules returns the rules of our table that the MachineConfig's unit loads at boot, and their holder.
func poolRules(ctx context.Context) (rules, holder string, err error) {
	if rules, err = readState(wire.PoolRules); !strings.Contains(rules, nftable.Table) || !enabled(ctx, wire.PoolUnit) {
		return "", "", err
	}
	return rules, cmp.Or(wire.HolderOf(rules), wire.Unmarked), nil
}

func suspend(ctx context.Context, _ wire.Nothing) (wire.Nothing, error) {
	now, err := status(ctx, wire.Nothing{})
	if err != nil || now.Holder != now.PoolHolder {
		return wire.Nothing{}, err
	}
	return wire.Nothing{}, deleteTable(nftable.Table)
}

func muzzle(ctx context.Context, _ wire.Nothing) (wire.Nothing, error) {
	if err := atomicfile.Write(muzzleFile, []byte(muzzleText), 0o644); err != nil {
		return wire.Nothing{}, err
	}
	_, err := run(ctx, "", "systemctl", "daemon-reload")
	return wire.Nothing{}, err
}

func unmuzzle(ctx context.Context) error {
	if err := os.RemoveAll(muzzleFile); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(muzzleFile)) // which fails, rightly, if it holds anything else
	_, err := run(ctx, "", "systemctl", "daemon-reload")
	return err
}

func handBack(ctx context.Context, prefix string) (warning string, _ error) {
	rules, holder, err := poolRules(ctx)
	switch {
	case err != nil, strings.HasPrefix(holder, prefix): // the operator has not come to this node
		return "", err
	case holder == "":
		warning, err = retireUnit(ctx)
	default:
		err = restoreTable(ctx, rules, prefix)
	}
	return warning, errors.Join(err, unmuzzle(ctx))
}

func restoreTable(ctx context.Context, rules, prefix string) error {
	state, err := readTables()
	if err != nil || state.Loaded && !strings.HasPrefix(state.Holder, prefix) {
		return err
	}
	// Neither that file nor its unit is ours, and either may flush. A listing of the one table cannot.
	var listing string
	err = inEmptyNamespace(ctx, rules, func() (err error) {
		listing, err = listTable(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("loading %s: %w", wire.PoolRules, err)
	}
	return loadRules(ctx, dropTable(nftable.Table)+listing)
}

// retireUnit stops the unit that a deleted MachineConfig has left active. It is the distribution's again by now, so
// anybody's stop or restart would flush every table.
func retireUnit(ctx context.Context) (warning string, _ error) {
	_, inactive := run(ctx, "", "systemctl", "is-active", "--quiet", wire.PoolUnit)
	if active := inactive == nil; !active || enabled(ctx, wire.PoolUnit) {
		return "", nil
	}
	if _, err := muzzle(ctx, wire.Nothing{}); err != nil {
		return "", err
	}
	// Another drop-in may come after ours, or systemd may not have been allowed to read it.
	commands, err := run(ctx, "", "systemctl", "show", "--value", "--property=ExecStop,ExecStopPost", wire.PoolUnit)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(commands) != "" {
		return wire.PoolUnit + " stays active until a boot: a stop or a restart of it may flush every table", nil
	}
	return "", stopUnits(ctx, wire.PoolUnit)
}
