#!/usr/bin/env bash
# clang-tidy on one file: tidy.sh PROCESSOR FILE FLAG...
# Its analysis takes seconds a file. So a pass is remembered, under a checksum of all that decides
# it: the file, every header that it includes, the flags, the checks and the linters' versions.
set -euo pipefail
processor=$1 file=$2
shift 2

passes=$FLOPSPY_DEPS/tidy-passes
rule=$("$processor-linux-gnu-gcc" -M -MT '' "$@" "$file")
# shellcheck disable=SC2162 # the backslashes are make's, before spaces and ends of lines
read -a inputs <<<"${rule#:}"
checksum=$({ echo "$processor" "$@" && b2sum "$0" .clang-tidy pins/pypi/linters.txt "${inputs[@]}"; } | b2sum -l 160)
pass=$passes/${checksum%% *}

[ -e "$pass" ] || clang-tidy --quiet "$file" -- --target="$processor-linux-gnu" -fno-caret-diagnostics "$@"
mkdir -p "$passes"
touch "$pass"
