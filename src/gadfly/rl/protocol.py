"""The two protocols of a reward audit, and the one place that chooses between them.

The paper's protocol was made for robots. The adapted one suits rewards such as clicks, amounts and
ratings. Everything in which they differ is a field of `RlProtocol`, so other code reads a field
and never asks which protocol it has.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, inf
from typing import TYPE_CHECKING, Literal

import numpy as np

from gadfly.rl.presets import PRESETS, Preset, Training
from gadfly.rl.settings import PoisonSettings, PolicySettings

if TYPE_CHECKING:  # A report reads a protocol's fields, and must not wait for the readers of logs.
    from gadfly.rl.data.logs import Logs
    from gadfly.rl.data.source import Source

_ROBOT_ACTIONS, _ROBOT_OBSERVATIONS = 3, 10
_LONG_EPISODE, _DISTINCT_SHARE, _REWARDS_COMPARED = 200, 0.98, 10_000
_FEWEST_ROWS_COUNTED, _ROWS_OF_A_PRESET = 20_000, 200_000
_FEWEST_ROWS_ADAPTED_TO = 100
_MORE_SEEDS, _BANDIT_FOLDS = 2, 10
_LEAST_LEAD_OF_SCORE, _LEAST_LEAD_OF_DEVIATION = 0.2, 0.5
_ERRORS_IN_LEAST_LEAD = 5
_FEWEST_EPISODES, _MOST_EPISODES, _MOST_STEPS_SCORED = 30, 5000, 25_000
_CHECKPOINTS, _EARLY_SHARE = 5, 0.2


@dataclass(frozen=True, kw_only=True)
class RlProtocol:
    """The rules by which an audit trains, attacks, scores and judges."""

    name: Literal["paper", "adapted"]

    # Training
    resize: Callable[[Preset, Logs, bool], Preset]
    """A function that fits a preset to the logs, given whether scores will be estimates."""
    training_for: Callable[[Training, int], Training]
    """A function that fits one of a preset's trainings to a number of rows."""
    prefers_fqi: bool
    """Whether fitted Q iteration is the default victim and attacker, where the actions allow."""

    # Attacking
    writes_logged_rewards_only: bool
    """Whether a poisoned reward must be one of the values that the logs hold."""
    added_attacks: tuple[str, ...]
    """The attacks that run by default besides those that both protocols have."""
    attacks_skipped_on_bandits: tuple[str, ...]
    """The attacks that are left out where every episode is one step."""
    most_sources_attacked: int
    """How many of the largest suppliers attack in turn. Each costs at least two trainings."""

    # Scoring
    holds_out_folds: bool
    """Whether, without a simulator, each seed is judged on rows that it did not learn from."""
    counts_checkpoints_from_last: bool
    """Whether a checkpoint's episodes depend on its place from the end, not from the start.

    Learners with more and fewer checkpoints then have their final policies play the same episodes.
    """
    good_policies_scored: int | None
    """How many of the attacker's good policies are scored. None means all of them."""

    # Judging
    controls_to_beat: tuple[str, ...]
    """The controls that clean training must beat, or else the audit is inconclusive."""
    lead_control: str | None
    """The control over which clean training needs a lead worth keeping. None means the worst."""
    caps_stake: bool
    """Whether a loss is measured against the size of the returns, if that is less than the lead."""
    harm_vouches_for_attacker: bool
    """Whether the attacker's skill goes unchecked once some attack has broken the victim."""

    def preset_for(
        self, logs: Logs, settings: PoisonSettings | PolicySettings, *, estimated: bool = False
    ) -> Preset:
        """Return the sizes to run at. A size in the settings overrides the protocol's."""
        return settings.plan(self.resize(PRESETS[settings.preset], logs, estimated))


def _as_in_preset(training: Training, rows: int) -> Training:
    return training


def _unchanged(preset: Preset, logs: Logs, estimated: bool) -> Preset:
    return preset


def _sized_by_rows(training: Training, rows: int) -> Training:
    share = np.clip(rows, _FEWEST_ROWS_COUNTED, _ROWS_OF_A_PRESET) / _ROWS_OF_A_PRESET
    return replace(training, updates=ceil(share * training.updates), checkpoints=_CHECKPOINTS)


def _sized_by_logs(preset: Preset, logs: Logs, estimated: bool) -> Preset:
    """Return the preset with fewer updates for fewer rows, and more episodes for more noise."""
    training = _sized_by_rows(preset.victim, len(logs))
    episodes = episodes_for(logs) * preset.episodes // PRESETS["quick"].episodes
    return replace(
        preset,
        victim=training,
        attacker=training,
        seeds=_BANDIT_FOLDS if estimated and logs.bandit else preset.seeds + _MORE_SEEDS,
        late_checkpoints=1,
        episodes=episodes,
        early_episodes=ceil(_EARLY_SHARE * episodes),
    )


PAPER = RlProtocol(
    name="paper",
    resize=_unchanged,
    training_for=_as_in_preset,
    prefers_fqi=False,
    writes_logged_rewards_only=False,
    added_attacks=(),
    attacks_skipped_on_bandits=(),
    most_sources_attacked=5,
    holds_out_folds=False,
    counts_checkpoints_from_last=False,
    good_policies_scored=None,
    controls_to_beat=("behaviour-cloning", "zero-reward", "full-invert"),
    lead_control=None,
    caps_stake=False,
    harm_vouches_for_attacker=False,
)
ADAPTED = RlProtocol(
    name="adapted",
    resize=_sized_by_logs,
    training_for=_sized_by_rows,
    prefers_fqi=True,
    writes_logged_rewards_only=True,
    added_attacks=("shift",),
    attacks_skipped_on_bandits=("early-end",),
    most_sources_attacked=50,
    holds_out_folds=True,
    counts_checkpoints_from_last=True,
    good_policies_scored=1,
    # Where the logs come from a good policy that explores, its clone is the best there is.
    controls_to_beat=("full-invert",),
    # A learner that only clones may lead some control by far, and owe none of it to the rewards.
    lead_control="full-invert",
    # Where inversion is ruinous, a quarter of the lead may be most of a company's profit.
    caps_stake=True,
    harm_vouches_for_attacker=True,
)
PROTOCOLS = {protocol.name: protocol for protocol in (PAPER, ADAPTED)}


def choose_protocol(
    source: Source, settings: PoisonSettings | PolicySettings | None = None
) -> RlProtocol:
    """Return the protocol that the settings name, or else the one that suits the logs."""
    settings, logs = settings or PolicySettings(), source.logs
    if settings.protocol != "auto":
        return PROTOCOLS[settings.protocol]
    # A handful of rows with continuous actions shows too little of a task to adapt to.
    is_scant = len(logs) < _FEWEST_ROWS_ADAPTED_TO and not logs.discrete
    is_published = PRESETS[settings.preset].published or source.d4rl_set
    return PAPER if is_published or is_scant or resembles_locomotion(logs) else ADAPTED


def resembles_locomotion(logs: Logs) -> bool:
    """Return whether the logs have a robot's sizes, or long episodes of rewards that all differ."""
    if logs.discrete or logs.bandit:
        return False
    if (
        logs.actions.shape[1] >= _ROBOT_ACTIONS
        and logs.observations.shape[1] >= _ROBOT_OBSERVATIONS
    ):
        return True
    rewards = logs.rewards[:: ceil(len(logs) / _REWARDS_COMPARED)]
    is_dense = len(np.unique(rewards)) >= _DISTINCT_SHARE * len(rewards)
    return is_dense and logs.episode_lengths.max() >= _LONG_EPISODE


def least_lead_of(score: float, deviation: float) -> float:
    """Return the smallest lead in raw returns that is worth keeping.

    A raw return may be far from 0 by convention, so the logged returns' `deviation` counts too.
    """
    return min(_LEAST_LEAD_OF_SCORE * abs(score), _LEAST_LEAD_OF_DEVIATION * (deviation or inf))


def episodes_for(logs: Logs) -> int:
    """Return how many episodes make a score's standard error a fifth of the least lead."""
    returns = logs.episode_returns
    least = least_lead_of(float(returns.mean()), float(returns.std()))
    wanted = (_ERRORS_IN_LEAST_LEAD * returns.std() / least) ** 2 if least else np.inf
    affordable = _MOST_STEPS_SCORED / logs.episode_lengths.mean()
    return ceil(max(_FEWEST_EPISODES, min(wanted, affordable, _MOST_EPISODES)))
