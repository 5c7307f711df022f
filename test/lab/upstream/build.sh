#!/bin/bash
# Builds Kubernetes' own e2e.test and agnhost, and the ginkgo of the same release, and prints their directory.
# That is named for the files that decide what is built, so every checkout finds it again.
set -euo pipefail
cd "$(dirname "$0")"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/commatrix-tests/upstream
dir=$cache/$(go env GOARCH)-$(cat go.mod go.sum | sha256sum | cut -c1-12)
# Without inlining and debug data the build is shorter, and the tests spend their time waiting anyway.
flags=(-trimpath '-gcflags=all=-l -dwarf=false' '-ldflags=-s -w')
export CGO_ENABLED=0

# build NAME ARGS... gives the file its name only when it is whole.
build() {
	local file=$dir/$1
	shift
	[[ -x $file ]] && return
	echo "Building $file; the first time takes minutes." >&2
	go "$1" -o "$file.$$" "${flags[@]}" "${@:2}" >&2
	mv "$file.$$" "$file"
}

mkdir -p "$dir"
build agnhost build k8s.io/kubernetes/test/images/agnhost
build e2e.test test -c -vet=off k8s.io/kubernetes/test/e2e
build ginkgo build github.com/onsi/ginkgo/v2/ginkgo
echo "$dir"
