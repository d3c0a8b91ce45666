#!/bin/sh
# Prints daemon/collector/runtimes/python/python_layouts.c, with a row for each directory of CPython's headers.
set -eu

cat <<'END'
/* Written by `make python-layouts` from each version's headers. Do not edit. */
#include "collector/runtimes/python/python_layout.h"

/* clang-format off */
const struct python_release python_releases[] = {
END
for headers; do
	assembly=$(${CC:-cc} -O2 -S -o - -isystem "$headers" "$(dirname "$0")/python_layout.c")
	echo "$assembly" | sed -n 's/^.ascii "row \(.*\)"$/\t\1/p' | tr '<>' '{}' |
		sed 's/^\t{ PYTHON/\t&/'
done
printf '\t{ 0 },\n};\n'
