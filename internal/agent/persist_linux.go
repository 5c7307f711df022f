package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"github.com/commatrix-tests/commatrix-tests/internal/atomicfile"
)

const (
	bootUnit     = "commatrix-tests-firewall.service"
	bootUnitFile = "/etc/systemd/system/" + bootUnit
	bootRules    = stateDir + "/firewall.nft"
)

// The unit comes after the stock nftables.service, whose file may flush every table.
const bootUnitText = `[Unit]
Description=Firewall of a commatrix-tests run; "commatrix-tests cleanup" removes it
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
	if err := atomicfile.Write(bootRules, []byte(rules), 0o600); err != nil {
		return err
	}
	if err := atomicfile.Write(bootUnitFile, fmt.Appendf(nil, bootUnitText, nft, bootRules), 0o644); err != nil {
		return err
	}
	_, err = run(ctx, "", "systemctl", "enable", "--quiet", bootUnit)
	return err
}

func unpersist(ctx context.Context) error {
	if _, err := os.Stat(bootUnitFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := run(ctx, "", "systemctl", "disable", "--quiet", "--no-reload", bootUnit); err != nil {
		return err
	}
	if err := errors.Join(stopUnit(ctx, bootUnit), os.Remove(bootUnitFile)); err != nil {
		return err
	}
	_, err := run(ctx, "", "systemctl", "daemon-reload")
	return err
}
