package mco

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
)

const systemctlTimeout = 2 * time.Minute

// update does all of an update that comes before the reboot. If it fails, the node has its old files again.
func (d *daemon) update(ctx context.Context, desired mcfgv1.MachineConfig, p policy) error {
	to, err := load(desired)
	if err != nil {
		return err
	}
	name, from, err := d.inspect(ctx, desired.Name)
	if err != nil || name == desired.Name {
		return err
	}
	// A real node gets its first config from Ignition, before it joins.
	first := name == ""
	var actions []action
	if !first {
		actions = plan(p, from, to)
	}
	reboots := has(actions, operatorv1.RebootStatusAction)
	if reboots || has(actions, operatorv1.DrainStatusAction) {
		log.Printf("%s: draining", d.name)
		d.cordoned = true
		if err := d.machine.Drain(ctx); err != nil {
			return fmt.Errorf("failed to drain node %s: %w", d.name, err)
		}
	}

	release, err := d.machine.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	err = d.write(ctx, from, to)
	if err == nil {
		err = d.act(ctx, actions)
	}
	if err == nil && !first && from.system.OSImageURL != to.system.OSImageURL {
		err = d.machine.StageOS(ctx, to.system.OSImageURL)
	}
	if err == nil {
		err = d.onDisk(func(node disk) error { return node.setCurrent(desired) })
	}
	if err != nil {
		return errors.Join(err, d.write(ctx, to, from))
	}
	d.mustReboot = d.mustReboot || reboots
	return nil
}

// inspect returns the config that is on the node. If the node has to leave it, drift from it is an error.
func (d *daemon) inspect(ctx context.Context, desired string) (name string, current config, err error) {
	release, err := d.machine.Hold(ctx)
	if err != nil {
		return "", current, err
	}
	defer release()
	err = d.onDisk(func(node disk) error {
		rendered, err := node.current()
		if name = rendered.Name; err != nil || name == desired {
			return err
		}
		if current, err = load(rendered); err != nil {
			return err
		}
		if err := node.drift(current); err != nil {
			return fmt.Errorf("unexpected on-disk state validating against %s: %w", name, err)
		}
		return nil
	})
	return name, current, err
}

// write changes the files, and which units are enabled. It starts and stops nothing.
func (d *daemon) write(ctx context.Context, from, to config) error {
	units := changed(from.units, to.units)
	for _, name := range units {
		if _, stays := to.units[name]; !stays {
			// This needs the unit's file, and fails harmlessly for a unit that never had one.
			_ = d.systemctl(ctx, "preset", "--no-reload", name)
		}
	}
	if err := d.onDisk(func(node disk) error { return node.change(from, to) }); err != nil {
		return err
	}
	if len(units) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(to.units)) {
		var err error
		switch enabled := to.units[name].Enabled; {
		case enabled == nil:
			_ = d.systemctl(ctx, "preset", "--no-reload", name) // As above.
		case *enabled:
			err = d.systemctl(ctx, "enable", "--no-reload", name)
		default:
			err = d.systemctl(ctx, "disable", "--no-reload", name)
		}
		if err != nil {
			return err
		}
	}
	// The reload that those commands imply comes last, so a stock unit that was overridden is back before any action.
	return d.systemctl(ctx, "daemon-reload")
}

func (d *daemon) act(ctx context.Context, actions []action) error {
	for _, a := range actions {
		if args := systemctlArgs(a); args != nil {
			if err := d.systemctl(ctx, args...); err != nil {
				return fmt.Errorf("could not apply update: the policy's %s action failed: %w", a.Type, err)
			}
		}
	}
	return nil
}

func (d *daemon) systemctl(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, systemctlTimeout)
	defer cancel()
	log.Printf("%s: systemctl %s", d.name, strings.Join(args, " "))
	_, err := d.machine.Run(ctx, append([]string{"systemctl"}, args...)...)
	return err
}

func (d *daemon) onDisk(use func(disk) error) error {
	return d.machine.InRoot(func(root *os.Root) error { return use(disk{root}) })
}
