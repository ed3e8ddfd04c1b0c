"""Simulated logs like a company's, honest or tampered with, and the truth about each row."""

from benchmarks.business.logs import Log, logs_of
from benchmarks.business.suppliers import SETTINGS
from benchmarks.business.tampering import TAMPERINGS
from benchmarks.business.task import Task

__all__ = ["SETTINGS", "TAMPERINGS", "Log", "Task", "logs_of"]
