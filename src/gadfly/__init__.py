"""Find out how easily a learning system is misled, where, and what fixes it.

The names here are the public API. Each loads on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gadfly.errors import GadflyError, InputError, TargetError
    from gadfly.report.html import write_report
    from gadfly.rl.audit import audit_rl
    from gadfly.rl.collect import collect_logs
    from gadfly.rl.datasets.logs import Transitions
    from gadfly.rl.inspection import inspect_logs
    from gadfly.rl.poison import poison_rewards
    from gadfly.rl.repair import repair_rewards
    from gadfly.rl.scan import scan_rewards
    from gadfly.rl.settings import (
        CollectSettings,
        LogColumns,
        PoisonSettings,
        PolicySettings,
        RlSettings,
        ScanSettings,
    )
    from gadfly.rl.train import train_policy
    from gadfly.sweep.run import run_sweep
    from gadfly.text.audit import audit_text
    from gadfly.text.defences.settings import HardenSettings
    from gadfly.text.defences.store import load_hardened
    from gadfly.text.estimate import estimate_text_audit
    from gadfly.text.export import export_examples
    from gadfly.text.harden import harden_text
    from gadfly.text.inspection import inspect_texts
    from gadfly.text.models.settings import TrainSettings
    from gadfly.text.models.store import load_classifier
    from gadfly.text.replay import replay_examples
    from gadfly.text.settings import Columns, ModelSettings, TextSettings
    from gadfly.text.train import train_classifier
    from gadfly.text.transfer import transfer_examples

_HOMES = {
    "errors": ("GadflyError", "InputError", "TargetError"),
    "report.html": ("write_report",),
    "rl.audit": ("audit_rl",),
    "rl.collect": ("collect_logs",),
    "rl.datasets.logs": ("Transitions",),
    "rl.inspection": ("inspect_logs",),
    "rl.poison": ("poison_rewards",),
    "rl.settings": (
        "CollectSettings",
        "LogColumns",
        "PoisonSettings",
        "PolicySettings",
        "RlSettings",
        "ScanSettings",
    ),
    "rl.repair": ("repair_rewards",),
    "rl.scan": ("scan_rewards",),
    "rl.train": ("train_policy",),
    "sweep.run": ("run_sweep",),
    "text.audit": ("audit_text",),
    "text.defences.settings": ("HardenSettings",),
    "text.defences.store": ("load_hardened",),
    "text.export": ("export_examples",),
    "text.harden": ("harden_text",),
    "text.replay": ("replay_examples",),
    "text.estimate": ("estimate_text_audit",),
    "text.inspection": ("inspect_texts",),
    "text.models.settings": ("TrainSettings",),
    "text.models.store": ("load_classifier",),
    "text.settings": ("Columns", "ModelSettings", "TextSettings"),
    "text.train": ("train_classifier",),
    "text.transfer": ("transfer_examples",),
}

__all__ = [
    "CollectSettings",
    "Columns",
    "GadflyError",
    "HardenSettings",
    "InputError",
    "LogColumns",
    "ModelSettings",
    "PoisonSettings",
    "PolicySettings",
    "RlSettings",
    "ScanSettings",
    "TargetError",
    "TextSettings",
    "TrainSettings",
    "Transitions",
    "audit_rl",
    "audit_text",
    "collect_logs",
    "estimate_text_audit",
    "export_examples",
    "harden_text",
    "inspect_logs",
    "inspect_texts",
    "load_classifier",
    "load_hardened",
    "poison_rewards",
    "repair_rewards",
    "replay_examples",
    "run_sweep",
    "scan_rewards",
    "train_classifier",
    "train_policy",
    "transfer_examples",
    "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"gadfly.{module}"), name)
    raise AttributeError(f"module 'gadfly' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
