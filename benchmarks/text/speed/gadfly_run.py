"""One audit in a process of its own, with the time of each step."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from gadfly import TextSettings, audit_text
from gadfly.jobs.progress import Advance
from gadfly.text.audit import grammar
from gadfly.text.loading import load_target
from gadfly.text.runner.worker_pool import load_dictionaries


class Clocks:
    """CPU seconds of this process, so a worker's are not among them."""

    def __init__(self) -> None:
        self.figures: dict[str, float] = {"grammar_cpu_seconds": 0}

    def timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            result = function(*arguments)
            self.figures[name] = self.figures.get(name, 0) + time.process_time() - started
            return result

        return call

    @contextmanager
    def progress(self, description: str, total: int) -> Iterator[Advance]:
        step = "attack" if description == "Attacking" else "learning"
        earlier = 0.0
        if step == "attack":
            load_dictionaries()  # Start-up, like TextAttack's imports and first text.
            if "learning_cpu_seconds" not in self.figures:
                # The check of the set-up has scored some of the texts, which is attack time.
                earlier = self.figures["model_cpu_seconds"]
        cpu, wall = time.process_time() - earlier, time.perf_counter()
        yield lambda steps: None
        self.figures[f"{step}_cpu_seconds"] = time.process_time() - cpu
        self.figures[f"{step}_wall_seconds"] = time.perf_counter() - wall


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text(encoding="utf-8"))
    clocks, settings = Clocks(), TextSettings(**job["settings"])
    target = load_target(job["model"], settings)
    grammar.grammar_errors_in = clocks.timed("grammar_cpu_seconds", grammar.grammar_errors_in)
    audit = audit_text(
        job["data"],
        job["out"],
        replace(settings, answers=target.answers, batch_size=target.batch_size),
        clocks.progress,
        model=clocks.timed("model_cpu_seconds", target.predict),
    )
    # The sample's grammar is counted after the attack, and is still part of its cost.
    clocks.figures["attack_cpu_seconds"] += clocks.figures["grammar_cpu_seconds"]
    attacks = {
        name: {"attacked": result.attacked, "succeeded": result.succeeded}
        for name, result in audit.attacks.items()
    }
    counts = {"texts": audit.texts, "queries": audit.queries_total, "attacks": attacks}
    print(json.dumps(clocks.figures | counts | {"main_cpu_seconds": time.process_time()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
