#!/bin/bash
# Builds kube-router, which enforces NetworkPolicies on the lab, and prints its path. go.mod pins it outside the
# product's module. Its directory is named for the files that decide what is built, so every checkout finds it again.
set -euo pipefail
cd "$(dirname "$0")"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/commatrix-tests/enforcer
file=$cache/$(go env GOARCH)-$(cat go.mod go.sum | sha256sum | cut -c1-12)/kube-router
if [[ ! -x $file ]]; then
	echo "Building $file; the first time takes minutes." >&2
	mkdir -p "$(dirname "$file")"
	# Without optimisation and debug data the build is shorter.
	CGO_ENABLED=0 go build -o "$file.$$" -trimpath '-gcflags=all=-N -l -dwarf=false' '-ldflags=-s -w' \
		github.com/cloudnativelabs/kube-router/v2/cmd/kube-router >&2
	mv "$file.$$" "$file"
fi
echo "$file"
