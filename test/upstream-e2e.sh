#!/usr/bin/env bash
# Has the suite run Kubernetes' own e2e tests under its firewall, on a new three-node lab. "make upstream-e2e" runs it.
# Its arguments are added to those of "commatrix-tests run".
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
artifacts=${ARTIFACT_DIR:-artifacts}
version=1.34.3

if [[ $(uname -s) != Linux || $(id -u) != 0 ]]; then
	echo "error: the lab needs root on Linux; there, run: sudo env \"PATH=\$PATH\" make upstream-e2e" >&2
	exit 2
fi

# The images take these programs from the machine. Like the lab's set-up, this replaces no package.
install_clients() {
	local program absent=() apt=(apt-get -q -o DPkg::Lock::Timeout=120)
	for program in curl:curl dig:bind9-dnsutils nc.openbsd:netcat-openbsd; do
		command -v "${program%:*}" >/dev/null || absent+=("${program#*:}")
	done
	((${#absent[@]})) || return 0
	local install=("${apt[@]}" install --yes --no-install-recommends --no-remove "${absent[@]}") plan
	if ! { "${apt[@]}" update && plan=$(LC_ALL=C "${install[@]}" --simulate); } || grep -E '^Inst \S+ \[' <<<"$plan"; then
		echo "error: first install these Debian packages, or their equivalents: ${absent[*]}" >&2
		exit 2
	fi
	DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 "${install[@]}"
}

# A spec that skips itself, or that the focus no longer matches, would leave the suite green.
check_specs() {
	local passed='s/^ *<testcase name="\[It\] ([^"]*)".* status="passed".*/\1/p'
	if ! sed -nE "$passed" "$artifacts/junit/junit_01.xml" | LC_ALL=C sort | diff "$1" - >&2; then
		echo "error: the specs that passed (>) are not those of $1 (<)" >&2
		return 1
	fi
	echo "All $(wc -l <"$1") of Kubernetes' specs passed under the firewall. The reports are in $artifacts."
}

tear_down() {
	local status=$? keep_logs=()
	trap '' INT TERM HUP
	((status == 0)) || keep_logs=(--log-dir "$artifacts/lab")
	if commatrix-lab down "${keep_logs[@]}"; then rm -rf "$work"; else status=2; fi
	exit "$status"
}

export PATH=$root/bin:$PATH CGO_ENABLED=0
upstream=$("$root/test/lab/upstream/build.sh")
go build -C "$root" -o bin/ ./test/lab/e2eimages
commatrix-lab setup --version $version
kubectl=$(commatrix-lab tool kubectl)
install_clients

# A lab of its own, so that one which is already up is left alone.
work=$(mktemp -d /var/tmp/commatrix-upstream-e2e.XXXXXX)
export COMMATRIX_LAB_STATE=$work/lab
trap tear_down EXIT
# Bash runs this only once the command in the foreground has ended, so that command can finish its own teardown.
trap 'exit 130' INT TERM HUP

# The lab's cache has busybox beside the directory of kubectl.
e2eimages "$upstream/agnhost" "$(dirname "$kubectl")/../daemons/busybox" "$work/images"
commatrix-lab up --version $version --log-dir "$artifacts/lab"
for node in cp w1 w2; do
	for archive in "$work"/images/*.tar; do
		commatrix-lab exec $node ctr -n k8s.io images import - <"$archive" >/dev/null
	done
done

# The switch's network has no way out, whatever a spec dials. The empty environment keeps proxies out of it too.
# shellcheck disable=SC2016 # KUBECONFIG is the one that the lab sets there
commatrix-lab exec outer sh -c 'exec env -i KUBECONFIG="$KUBECONFIG" "$@"' sh \
	HOME="$work" PATH="$upstream:$(dirname "$kubectl"):$PATH" \
	commatrix-tests run --suite e2e --e2e kubernetes --e2e-parallel 8 --strict --yes --timeout 30m \
	--artifact-dir "$artifacts" "$@"
check_specs "$root/test/lab/upstream/specs.txt"
