#!/usr/bin/env bash
# Runs every fuzz target, or those whose "PACKAGE TARGET" matches a pattern. What one finds is saved
# under its package's testdata/fuzz, where it becomes a test.
# Usage: scripts/fuzz.sh [TIME EACH, default 5m] [TARGETS AT ONCE, default 1] [PATTERN]
set -euo pipefail
cd "$(dirname "$0")/.."
export time=${1:-5m}

fuzz() {
	local out status=0
	# By default Go shrinks each new input for up to a minute, and tries nothing else meanwhile.
	out=$(go test "./$1" -run '^$' -fuzz "^$2\$" -fuzztime "$time" -fuzzminimizetime 50x -parallel 1 2>&1) || status=1
	echo "$1 $2: $(grep execs: <<<"$out" | tail -n 1)"
	[ $status = 0 ] || tail -n 30 <<<"$out"
	return $status
}
export -f fuzz

git grep -o '^func Fuzz\w*' -- '*_test.go' | sed 's|/[^/]*:func | |' | grep -E "${3:-}" |
	xargs -L1 -P "${2:-1}" bash -c 'fuzz "$@"' _
