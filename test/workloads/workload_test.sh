#!/usr/bin/env bash
# workload_test.sh PROGRAM WORKLOAD [OPTION...]
# Searches, runs and verifies a workload in all three passes from an empty find-db. A second process must then
# find every problem in the db, and time and compile nothing.
set -euo pipefail
program=$1 workload=$2 options=("${@:3}")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
budget=${CONVOY_FIND_BUDGET:-}
unset "${!CONVOY_@}"
export CONVOY_DEVICE=cpu CONVOY_CACHE_DIR=$work CONVOY_FIND_BUDGET=$budget

# Runs the workload and prints its JSON without blanks. A result that is wrong fails the run.
run() { "$program" run --json --layout nhwc --pass all "${options[@]}" "$workload" | tr -d ' \t\n'; }

fail() {
    echo "$1, with the stats ${2##*\"stats\":}" >&2
    exit 1
}

first=$(run)
[[ $first =~ \"timed\":[1-9] ]] || fail "the first process timed nothing" "$first"

second=$(run)
[[ $second =~ \"timed\":0[,}] ]] || fail "the second process timed candidates" "$second"
[[ $second =~ \"compiles\":0[,}] ]] || fail "the second process compiled kernels" "$second"
[[ ! $second =~ \"origin\":\"(searched|estimated)\" ]] || fail "the second process missed the find-db" "$second"
