#!/usr/bin/env bash
# Tunes a small log, and has Chromium lay out the report and run the checks of report_test.html on it.
set -euo pipefail
convoy=$1
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
browser=$(command -v chromium || command -v chromium-browser) || {
    echo "skipped: there is no chromium"
    exit 77
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset "${!CONVOY_@}"
export CONVOY_CACHE_DIR=$work/cache CONVOY_DEVICE=cpu CONVOY_NUM_THREADS=1 CONVOY_SOLVERS=-cpu.compiled

log='<img src=x onerror=alert(1)>&amp;"é.txt'
for channels in 8 16 24 32 40; do
    echo "conv -n 1 -c $channels -H 14 -W 14 -k 32 -p 1 -q 1"
done >"$log"
"$convoy" tune --json --layout nhwc --report report.html "$log" >result.json
{ echo "const result =" && cat result.json; } >result.js
cp "$here/report_test.html" .

# The browser gets no network, and cannot make its own sandbox as root.
options=(--headless --disable-gpu "--user-data-dir=$work/profile" --allow-file-access-from-files
    --disable-background-networking --disable-component-update --no-proxy-server
    "--host-resolver-rules=MAP * ~NOTFOUND")
((EUID != 0)) || options+=(--no-sandbox)
HOME=$work "$browser" "${options[@]}" --dump-dom "file://$work/report_test.html" >page.html 2>browser.log ||
    cat browser.log
verdict=$(sed -n 's|.*<output>\(.*\)</output>.*|\1|p' page.html)
echo "$verdict"
[[ $verdict == passed ]]
