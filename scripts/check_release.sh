#!/bin/sh
# Install the last commit as a user would, away from the checkout, and run the demo offline.
# Usage: scripts/check_release.sh [PYTHON] [wheel|git]...
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
python=${1:-python3}
[ $# -gt 0 ] && shift
[ $# -gt 0 ] || set -- wheel git
most_bytes=1300000000
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

for way; do
    "$python" -m venv "$way"
    source="git+file://$root"
    if [ "$way" = wheel ]; then
        "$way/bin/pip" wheel --quiet --no-deps --wheel-dir dist "$source"
        source=$(echo dist/*.whl)
    fi
    "$way/bin/pip" install --quiet "$source"
    bytes=$(du -sb "$way" | cut -f1)
    echo "$way: $((bytes / 1000000)) MB on $("$python" --version)"
    [ "$bytes" -lt "$most_bytes" ]
    for file in NOTICE LLAMA-2-LICENSE; do
        find "$way" -path '*/gadfly-*.dist-info/*' -name "$file" | grep -q .
    done
    mkdir "home-$way"
    started=$(date +%s)
    env -i HOME="$work/home-$way" PATH="$PATH" \
        unshare --map-root-user --net "$way/bin/gadfly" demo --out "demo-$way"
    echo "$way: the demo took $(($(date +%s) - started)) s"
    for run in text text-hardened rl rl-scan preference; do
        test -s "demo-$way/$run/report.html"
    done
    rm -rf "$way"
done
