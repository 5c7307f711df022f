package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
)

const (
	bootUnit     = "commatrix-firewall.service"
	bootUnitFile = "/etc/systemd/system/" + bootUnit
	bootRules    = stateDir + "/firewall.nft"
)

// The unit comes after the stock nftables.service, whose file may flush every table.
const bootUnitText = `[Unit]
Description=Firewall from the communication matrix
Wants=network-pre.target
Before=network-pre.target
After=nftables.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=%s -f %s

[Install]
WantedBy=multi-user.target
`

// persist has the rules loaded at every boot, before the network is up.
func persist(ctx context.Context, rules string) error {
	nft, err := exec.LookPath("nft")
	if err != nil {
		return err
	}
	if err := writeState(bootRules, rules); err != nil {
		return err
	}
	if err := atomicfile.Write(bootUnitFile, fmt.Appendf(nil, bootUnitText, nft, bootRules), 0o644); err != nil {
		return err
	}
	_, err = run(ctx, "", "systemctl", "enable", "--quiet", bootUnit)
	return err
}

// bootFault says how the unit differs from what persist wrote.
func bootFault() string {
	nft, _ := exec.LookPath("nft") // without it, the unit cannot be right
	if text, _ := readState(bootUnitFile); text != fmt.Sprintf(bootUnitText, nft, bootRules) {
		return bootUnitFile + " was altered"
	}
	return dropInFault(bootUnitFile)
}

func dropInFault(unitFile string) string {
	if dropIns, _ := filepath.Glob(unitFile + ".d/*.conf"); len(dropIns) > 0 {
		return dropIns[0] + " alters the unit: delete it"
	}
	return ""
}

func enabled(ctx context.Context, unit string) bool {
	_, err := run(ctx, "", "systemctl", "is-enabled", "--quiet", unit)
	return err == nil
}

func unpersist(ctx context.Context) error {
	if _, err := os.Stat(bootUnitFile); errors.Is(err, fs.ErrNotExist) {
		return deleteState(bootRules)
	}
	if _, err := run(ctx, "", "systemctl", "disable", "--quiet", "--no-reload", bootUnit); err != nil {
		return err
	}
	if err := errors.Join(stopUnits(ctx, bootUnit), deleteState(bootUnitFile, bootRules)); err != nil {
		return err
	}
	_, err := run(ctx, "", "systemctl", "daemon-reload")
	return err
}
