#!/bin/sh
# Check that the default install needs no compiler on any supported system. It takes minutes.
# Usage: scripts/check_wheels.sh [--extra NAME]...    after `make setup`; UV may name another uv.
set -eu
cd "$(dirname "$0")/.."
uv=${UV:-.venv/bin/uv}
status=0

for system in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
    for python in 3.11 3.12 3.13 3.14; do
        resolve="pip compile --quiet --python-platform $system --python-version $python"
        # pip takes the newest version even where only an older one has a wheel, so pin those first.
        if newest=$("$uv" $resolve pyproject.toml "$@") &&
            echo "$newest" | "$uv" $resolve --only-binary :all: - >/dev/null; then
            echo "$system, Python $python: wheels"
        else
            echo "$system, Python $python: FAILED"
            status=1
        fi
    done
done
exit $status
