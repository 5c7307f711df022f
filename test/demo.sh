#!/usr/bin/env bash
# Brings up a three-node lab, runs the conformance suite on it, upgrade included, and tears it down. "make demo" runs it.
set -euo pipefail

bin=$(cd "$(dirname "$0")/../bin" && pwd)
artifacts=${ARTIFACT_DIR:-artifacts}

if [[ $(uname -s) != Linux || $(id -u) != 0 ]]; then
	echo "error: the lab needs root on Linux; there, run: sudo env \"PATH=\$PATH\" make demo" >&2
	exit 2
fi

# A lab of its own, so that one which is already up is left alone.
COMMATRIX_LAB_STATE=$(mktemp -d /var/tmp/commatrix-demo.XXXXXX)
export COMMATRIX_LAB_STATE PATH=$bin:$PATH

tear_down() {
	local status=$? keep_logs=()
	trap '' INT TERM HUP
	((status == 0)) || keep_logs=(--log-dir "$artifacts/lab")
	commatrix-lab down "${keep_logs[@]}" || status=2
	[[ ! -d $COMMATRIX_LAB_STATE ]] || rmdir "$COMMATRIX_LAB_STATE" || status=2
	exit "$status"
}
trap tear_down EXIT
# Bash runs this only once the command in the foreground has ended, so that command can finish its own teardown.
trap 'exit 130' INT TERM HUP

# Fetching the new release now keeps a slow download from counting as part of the upgrade.
commatrix-lab setup
commatrix-lab up --log-dir "$artifacts/lab"
commatrix-tests run --suite conformance --strict --yes --artifact-dir "$artifacts" \
	--kubeconfig "$(commatrix-lab kubeconfig)" \
	--reboot-command 'commatrix-lab reboot' --upgrade-command 'commatrix-lab upgrade'
