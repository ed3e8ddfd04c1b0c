#!/bin/sh
# Install the last commit as docs/text-serving.md says, in a bare environment, and serve each folder.
# Prints the size of the install, and the memory above that of the plain model. Needs Linux.
# Usage: scripts/check_service.sh FOLDER...   (each hardened by this Python, without --model)
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
most_installed=300 most_memory=150
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

cat >"$work/service.py" <<'PYTHON'
import csv, resource, sys
from importlib.resources import files

import gadfly

folder, side = sys.argv[1:]
with (files("gadfly.text") / "resources/messages.csv").open(encoding="utf-8") as file:
    texts = [row["text"] for row in csv.DictReader(file)]
texts += [text.replace("o", "0").replace("e", "е") for text in texts] + ["很好", "sehr schön"]
if side == "plain":
    answer = gadfly.load_classifier(f"{folder}/first-model")
else:
    model = gadfly.load_hardened(folder)
    model.prepare()
    answer = model.check
for text in texts:
    answer([text])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 1_000_000)
PYTHON

for folder; do
    python3 -m venv --clear "$work/env"
    "$work/env/bin/pip" install --quiet --no-deps -r "$folder/requirements.txt" "git+file://$root"
    installed=$(($(du -sb "$work/env" | cut -f1) / 1000000))
    plain=$("$work/env/bin/python" "$work/service.py" "$folder" plain)
    hardened=$("$work/env/bin/python" "$work/service.py" "$folder" hardened)
    echo "$folder: $installed MB installed, and $((hardened - plain)) MB of memory above $plain MB"
    [ "$installed" -le "$most_installed" ]
    [ $((hardened - plain)) -le "$most_memory" ]
done
