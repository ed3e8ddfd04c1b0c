"""Writes DIR/TASK.SETTING.VARIANT.parquet, honest and under each tampering."""

import argparse
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.rl.companies import SETTINGS, TAMPERINGS, logs_of, tuning
from benchmarks.rl.companies.logs import task_named

parser = argparse.ArgumentParser("python -m benchmarks.rl.companies", description=__doc__)
parser.add_argument("folder", type=Path, metavar="DIR")
parser.add_argument(
    "tasks", nargs="*", metavar="TASK", default=list(tuning.TASKS), help="default: the tuning tasks"
)
parser.add_argument("--setting", choices=SETTINGS, default="alike")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--rows", type=int, default=20_000)
args = parser.parse_args()
try:
    tasks = {name: task_named(name) for name in args.tasks}
except ValueError as error:
    parser.error(str(error))

args.folder.mkdir(parents=True, exist_ok=True)
for name, task in tasks.items():
    for tampering in (None, *TAMPERINGS):
        log = logs_of(task, args.setting, tampering, args.seed, args.rows)
        path = args.folder / f"{name}.{args.setting}.{tampering or 'honest'}.parquet"
        pq.write_table(log.table, path)
        print(f"{path}: {log.tampered.sum():,} of {len(log.table):,} rows tampered with")
