"""Write the `requirements.txt` from which a service installs only what a hardened folder needs.

An extra cannot do this, since extras only add to what `pip install gadfly` brings.
"""

import platform
from collections.abc import Iterable
from importlib.metadata import distribution, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gadfly.core.files import read_json, replacing
from gadfly.models.local.scikit import PICKLE_SUFFIXES
from gadfly.models.servers.credentials import is_address
from gadfly.models.target import Model
from gadfly.text.classifiers.store import MODEL_FILE

REQUIREMENTS_FILE = "requirements.txt"
_FOR_SERVING = (
    "chardet", "confusable-homoglyphs", "filelock", "httpx[socks]", "icu4py", "jmespath",
    "lazy-loader", "linkify-it-py", "msgspec", "numpy", "packaging", "regex", "safetensors",
    "symspellpy", "threadpoolctl", "wordfreq",
)  # fmt: skip
# All that this package depends on is for downloading, which a service never does.
_ALONE = "tokenizers"
_BY_SUFFIX = {".skops": ("skops",), ".onnx": ("onnx", "onnxruntime")}
_BY_SUFFIX |= dict.fromkeys(PICKLE_SUFFIXES, ("scikit-learn",))


def write_requirements(folder: Path, model: Model) -> None:
    """Pin the installed version of each package that the defences or this kind of model need."""
    names = _with_dependencies([*_FOR_SERVING, *_packages_for(model)]) | {_ALONE}
    lines = [
        f"# For gadfly {version('gadfly')} on Python {platform.python_version()}. Install with:",
        f"#   pip install --no-deps -r {REQUIREMENTS_FILE} GADFLYS_WHEEL_OR_FOLDER",
        *(f"{name}=={Version(version(name)).public}" for name in sorted(names)),
    ]
    with replacing(folder / REQUIREMENTS_FILE) as scratch:
        scratch.write_text("\n".join([*lines, ""]), encoding="utf-8")


def _packages_for(model: Model) -> tuple[str, ...]:
    """Return the packages that load a model. Those of a function are its author's to install."""
    if not isinstance(model, str | Path) or is_address(model):
        return ()
    path = Path(model)
    if str(model).startswith("hf:") or (path / "config.json").is_file():
        return "transformers", "torch"
    if (path / MODEL_FILE).is_file():
        is_linear = read_json(path / MODEL_FILE)["settings"]["arch"] == "linear"
        return () if is_linear else ("equinox", "jax")
    return _BY_SUFFIX.get(path.suffix, ())


def _with_dependencies(requirements: Iterable[str]) -> set[str]:
    """Return the names of these installed packages, and of all that they depend on here."""
    waiting, seen = list(map(Requirement, requirements)), set[tuple[str, str]]()
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        for extra in ("", *wanted.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                listed = map(Requirement, distribution(name).requires or ())
                waiting += (
                    r for r in listed if not r.marker or r.marker.evaluate({"extra": extra})
                )
    return {name for name, _ in seen}
