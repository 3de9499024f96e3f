#!/usr/bin/env bash
# small_test.sh BACKEND PROGRAM TYPE WORKLOAD...
# Puts small versions of the workloads through workload_test.sh on a GPU.
set -euo pipefail
backend=$1 program=$2 type=$3
here=$(dirname "${BASH_SOURCE[0]}")

small=$(mktemp)
trap 'rm -f "$small"' EXIT
awk -f "$here/shrink.awk" "${@:4}" >"$small"
export CONVOY_FIND_BUDGET=1h # an emulated run takes longer than the usual one
"$here/workload_test.sh" "$program" "$small" --device "$backend" --dtype "$type"
