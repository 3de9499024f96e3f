#!/usr/bin/env bash
# gpu_test.sh BACKEND BENCHMARK [ARGUMENT...]
# Both sides must give right results in all three passes. On CUDA, only a bias may leave a layer without a rival.
set -euo pipefail
report=$("$2" --device "$1" --dtype f16 --pass all --rounds 1 --seconds 0 --find-mode fast "${@:3}")
echo "$report"
unopposed=$(awk '/"layer":/ { layer = $0 } /"(no implementation|only wrong results)"/ { print layer }' <<<"$report")
[[ $1 != cuda ]] || ! grep '"layer":' <<<"$unopposed" | grep -v ' bias[ "]'
