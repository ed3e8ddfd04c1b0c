"""The commands `gadfly demo` and `gadfly samples`."""

import sys
from pathlib import Path
from typing import Literal

from gadfly.cli import display
from gadfly.cli.flags import with_flags
from gadfly.core.outputs import require_folder
from gadfly.jobs.progress import silent


@with_flags
def demo(
    part: Literal["text", "rl", "preference"] | None = None, /, *, out: Path | None = None
) -> None:
    """Show what gadfly finds in a text model, RL logs and votes. It needs no network.

    Parameters
    ----------
    part
        The part to run. By default, all three run.
    out
        The folder that gets a run folder for each part, which is out/demo by default. If you name a
        part, this is its run folder. Further runs and the sample files go beside the run folders.
    """
    from gadfly.demo.story import PARTS

    require_folder(top := out or Path("out/demo"))
    for name in [part] if part else PARTS:
        with display.progress_bars() as bars:
            # In a log, lines of progress would bury the story.
            progress = bars if sys.stderr.isatty() else silent
            lines = PARTS[name](out if out and part else top / name, progress)
            display.say(next(lines), style="bold")
            for line in lines:
                display.say(line)
        display.say()
    display.say("To run these steps yourself, start with `gadfly samples` and the README's walks.")


@with_flags
def samples(*, out: Path = Path("samples")) -> None:
    """Write the sample data and models that the manual's commands use.

    Parameters
    ----------
    out
        The folder to write them to. A file that is already there is kept.
    """
    from gadfly.demo.samples import SAMPLES, write_sample

    require_folder(out)
    for name, (_, holds) in SAMPLES.items():
        display.say(f"{write_sample(name, out / name)}: {holds}.")
