"""Set a hardened folder's thresholds again for a new version of its model, and report on it."""

from pathlib import Path

from gadfly.core.files import file_digest
from gadfly.errors import InputError
from gadfly.jobs.progress import Progress, silent
from gadfly.models.settings import ModelSettings
from gadfly.models.target import Model
from gadfly.text.data.reading import Data
from gadfly.text.defences.blocking import Blocking
from gadfly.text.defences.serving import Defences
from gadfly.text.defences.store import HARDENED_FILE, read_hardened, read_held_out_scores
from gadfly.text.harden import Reused, run_hardening
from gadfly.text.results import Hardening
from gadfly.text.settings import HardenSettings, RecalibrateSettings


def recalibrate_text(
    folder: str | Path,
    data: Data,
    out: str | Path,
    settings: RecalibrateSettings | None = None,
    progress: Progress = silent,
    *,
    model: Model,
    test: Data | None = None,
) -> Hardening:
    """Write to `out` a hardened folder that has the defences of `folder` and suits `model`.

    Nothing is learned anew, and `folder` is only read. The other arguments are `harden_text`'s.
    """
    folder, settings = Path(folder), settings or RecalibrateSettings()
    if folder.resolve() == Path(out).resolve():
        raise InputError(f"--out is {folder} itself, which is only read. Choose another --out.")
    stored = read_hardened(folder, ModelSettings(), model)
    defences, digest = stored.defences, file_digest(folder / HARDENED_FILE)
    if settings.harmful not in (None, defences.harmful):
        raise InputError(
            f"{folder} was not hardened to catch {settings.harmful!r}. Drop --harmful."
        )
    if isinstance(defences, Blocking):
        cap = settings.max_false_positives
        cap = defences.chosen_cap if cap is None else cap
        kept = settings.narrowed(HardenSettings, harmful=defences.harmful, max_false_positives=cap)
        scores = read_held_out_scores(folder)
        reused = Reused(None, defences.detector, scores, stored.hardened_on, digest)
    elif isinstance(defences, Defences) and defences.guard and not defences.harmful:
        names = tuple(name for name in defences.names if name != "retrain")
        kept = settings.narrowed(HardenSettings, defence=names)
        reused = Reused(defences.guard, None, {}, stored.hardened_on, digest)
    else:
        raise InputError(f"{folder} has no defence that can be reused. Run `gadfly text harden`.")
    return run_hardening(data, test, model, kept, Path(out), progress, reused)
