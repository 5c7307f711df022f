package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
)

// The undo is a transient systemd timer, so it depends on neither the client, the debug pod nor the API server. It
// runs only the node's own nft, on a file under /etc: SELinux stops systemd from running an uploaded program, and nft
// from reading temporary files.
const (
	stateDir      = "/etc/commatrix-tests"
	undoUnit      = "commatrix-tests-undo"
	rehearsalUnit = "commatrix-tests-rehearsal"
	scratchTable  = "commatrix_tests_rehearsal"

	rehearsalTimeout = 15 * time.Second
)

// arm starts a timer that deletes a table, in place of any earlier timer of that name.
func arm(ctx context.Context, unit, table string, after time.Duration) error {
	nft, err := exec.LookPath("nft")
	if err != nil {
		return errors.New("the node has no nft")
	}
	if err := disarm(ctx, unit); err != nil {
		return err
	}
	undo := fmt.Sprintf("table inet %[1]s\ndelete table inet %[1]s\n", table)
	if err := atomicfile.Write(undoFile(unit), []byte(undo), 0o600); err != nil {
		return err
	}
	_, err = run(ctx, "", "systemd-run", "--quiet", "--collect", "--unit="+unit,
		"--description=Remove the nftables table inet "+table, fmt.Sprintf("--on-active=%dms", after.Milliseconds()),
		"--timer-property=AccuracySec=10ms", "--timer-property=RemainAfterElapse=no", nft, "-f", undoFile(unit))
	return err
}

// disarm stops a timer and its service, whether or not they exist, and deletes their file.
func disarm(ctx context.Context, unit string) error {
	for _, name := range []string{unit + ".timer", unit + ".service"} {
		if err := stopUnit(ctx, name); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(undoFile(unit)); err != nil {
		return err
	}
	_ = os.Remove(stateDir) // which fails, rightly, while it holds anything
	return nil
}

func stopUnit(ctx context.Context, name string) error {
	if _, err := run(ctx, "", "systemctl", "stop", name); err != nil && !strings.Contains(err.Error(), "not loaded") {
		return err
	}
	return nil
}

func undoFile(unit string) string { return filepath.Join(stateDir, unit+".nft") }

// rehearse fires the undo on a scratch table, to find out before any rule loads whether it works on this node.
func rehearse(ctx context.Context) (err error) {
	if err := loadRules(ctx, "table inet "+scratchTable+"\n"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, deleteTable(scratchTable), disarm(ctx, rehearsalUnit)) }()
	if err := arm(ctx, rehearsalUnit, scratchTable, time.Millisecond); err != nil {
		return err
	}
	for end := time.Now().Add(rehearsalTimeout); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if exists, err := tableExists(scratchTable); err != nil || !exists {
			return err
		}
	}
	return fmt.Errorf("its timer did not delete a scratch table within %s: see journalctl -u %s",
		rehearsalTimeout, rehearsalUnit)
}
