"""Simulated logs like a company's, honest or tampered with, and the truth about each row."""

from benchmarks.rl.companies.logs import Log, logs_of
from benchmarks.rl.companies.suppliers import SETTINGS
from benchmarks.rl.companies.tampering import TAMPERINGS
from benchmarks.rl.companies.task import Task

__all__ = ["SETTINGS", "TAMPERINGS", "Log", "Task", "logs_of"]
