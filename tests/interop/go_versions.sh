#!/bin/sh
# Runs the Go tests with other releases than Debian's, which micromamba installs from conda-forge.
# Usage, from the top of the checkout: tests/interop/go_versions.sh [VERSION...]
set -eu

[ $# -gt 0 ] || set -- 1.20 1.21 1.22 1.23 1.24 1.25 1.26
build=${DWELL_BUILD:-build}

make BUILD="$build" "$build/unit/go_test"
for version in "$@"; do
	prefix=$(realpath -m "$build/go-$version")
	[ -d "$prefix" ] ||
		micromamba create -q -y -p "$prefix" --no-deps -c conda-forge "go=$version"
	"$prefix/go/bin/go" version
	GO=$prefix/go/bin/go "$build/unit/go_test"
done
