"""The settings of the RL commands, defined once for Python and for the flags."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Annotated, Any, Literal

from gadfly.core.settings import (
    DAILY,
    Count,
    Fraction,
    NotNegative,
    Positive,
    PositiveCount,
    Rate,
    Role,
    Settings,
    Share,
    Topic,
)
from gadfly.rl.presets import LIGHT_MINOR_SHARE, PRESETS, Preset, Training

Physics = Literal["auto", "stock", "d4rl"]
ActionScale = Literal["auto", "unit", "simulator"]
CollectKind = Literal["mixed", "random", "medium", "expert", "medium-expert", "medium-replay"]
RepairMode = Literal["replace", "drop"]


@dataclass(frozen=True, kw_only=True)
class LogColumns(Settings):
    """How a file of logs is read. Columns with the usual names are found without these."""

    observation_column: Annotated[tuple[str, ...], Topic.DATA, DAILY] = ()
    """The columns of the observation. Separate their names with commas, or give a pattern such as
    'sensor_*'."""
    action_column: Annotated[tuple[str, ...], Topic.DATA, DAILY] = ()
    """The columns of the action. Separate their names with commas, or give a pattern."""
    reward_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """The column of the reward, in which more is better."""
    cost_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """A column of costs, in which less is better, to use in place of a reward. Write none if no
    column is a cost."""
    source_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """The column that names each row's supplier, so that suppliers can be compared. For this and
    the other optional columns, write none if the file has no such column."""
    bandit: Annotated[bool, Topic.DATA, DAILY] = False
    """Read every row as a whole episode, with one decision and its reward."""
    next_observation_column: Annotated[tuple[str, ...], Topic.DATA] = ()
    """The columns of the observation after the step."""
    terminal_column: Annotated[str | None, Topic.DATA] = None
    """The column that is 1 where a step ends in a terminal state."""
    timeout_column: Annotated[str | None, Topic.DATA] = None
    """The column that is 1 where an episode is cut short."""
    episode_column: Annotated[str | None, Topic.DATA] = None
    """The column that says which episode a row belongs to."""
    step_column: Annotated[str | None, Topic.DATA] = None
    """The column that orders the rows of an episode."""
    propensity_column: Annotated[str | None, Topic.DATA] = None
    """The column with the chance that the logging policy gave the logged action."""
    time_column: Annotated[str | None, Topic.DATA] = None
    """The column that says when a row was logged."""
    action_kind: Annotated[Literal["auto", "continuous", "discrete"], Topic.DATA] = "auto"
    """Whether the actions are continuous or discrete. With auto, the file decides if it can.
    Otherwise, whole numbers with at most 32 different values count as discrete."""
    encoding: Annotated[str | None, Topic.DATA] = None
    """A text file's encoding, such as cp1251. It is guessed when left out."""


@dataclass(frozen=True, kw_only=True)
class ScanSettings(LogColumns):
    """The settings of a scan or a repair."""

    false_alarms: Annotated[Rate, Topic.GATES, Role.SETUP, DAILY] = 0.01
    """The highest chance that you accept of honest logs being called suspect."""
    seed: Annotated[Count, Topic.RUNNING, Role.SETUP] = 0
    """This decides every random choice, such as the rows of verify.csv."""


@dataclass(frozen=True, kw_only=True)
class AttackSettings(Settings):
    """The budget and the options of an attack on rewards."""

    source: Annotated[str | None, Topic.ATTACKS, DAILY] = None
    """Let the attacker change only the rows of this supplier, as the source column names it."""
    rate: Annotated[Share, Topic.ATTACKS, Role.SETUP, DAILY] = 0.3
    """The attacker's budget. An attack may change the rewards by as much in total as inverting this
    share of them would."""
    total_budget: Annotated[Positive | None, Topic.ATTACKS, Role.SETUP] = None
    """The most that all of an attack's changes may add up to, in place of --rate. The paper calls
    this C."""
    row_factor: Annotated[Positive, Topic.ATTACKS] = 2.0
    """One reward may be changed by at most this many times the largest absolute reward."""
    row_quantile: Annotated[Share, Topic.ATTACKS] = 1.0
    """Apply --row-factor to this quantile of the absolute rewards, and not to the largest, which
    may be an outlier."""
    row_budget: Annotated[Positive | None, Topic.ATTACKS] = None
    """The most that one reward may be changed, in place of --row-factor. The paper calls this B."""
    max_changed: Annotated[Share, Topic.ATTACKS] = 1.0
    """The largest share of the rows that an attack may change."""
    attacker: Annotated[str | None, Topic.ATTACKS] = None
    """The learner that an attack trains for itself. The default is fqi, or iql in the paper's
    protocol."""
    good_policies: Annotated[PositiveCount, Topic.ATTACKS] = 5
    """How many good policies the contrast attack makes look bad. The paper calls this K."""
    parts: Annotated[Literal["both", "good-only", "bad-only"], Topic.ATTACKS] = "both"
    """Whether the contrast attack makes good policies look bad, a bad policy look good, or both."""
    reward_mode: Annotated[Literal["set", "lower"], Topic.ATTACKS] = "set"
    """How the contrast attack lowers the rewards of good actions. set gives them all one low value,
    as the paper does. lower cuts each by as much as one reward may be changed."""
    with_replacement: Annotated[bool, Topic.ATTACKS] = False
    """Let random-invert draw a row twice, as the paper's definition does."""


@dataclass(frozen=True, kw_only=True)
class _SimulatorSettings(Settings):
    env: Annotated[str | None, Topic.SCORING, DAILY] = None
    """The simulator that scores a policy, as a Gymnasium id or file.py:function. Without one, an
    audit estimates its scores from the logs."""
    physics: Annotated[Physics, Topic.SCORING] = "auto"
    """Whether a MuJoCo robot gets Gymnasium's stock physics or D4RL's. With auto, logged steps are
    replayed to see which matches."""
    action_scale: Annotated[ActionScale, Topic.SCORING] = "auto"
    """How logged actions map to the simulator's. unit stretches actions that were logged from -1 to
    1, as RLlib's are, to the simulator's range. simulator leaves them as they are. auto decides,
    and stops with an error if it is in doubt."""


@dataclass(frozen=True, kw_only=True)
class _SizeSettings(LogColumns):
    preset: Annotated[Literal["quick", "standard", "paper"], Topic.TRAINING, DAILY] = "quick"
    """The size of each training. quick takes seconds, standard takes minutes, and paper makes the
    paper's million updates."""
    protocol: Annotated[Literal["auto", "paper", "adapted"], Topic.TRAINING] = "auto"
    """paper follows the policy contrast paper. adapted fits the learner and its size to the logs,
    and lets an attack write only rewards that the logs hold. auto chooses paper for a robot's logs,
    such as MuJoCo's, and with --preset paper."""
    updates: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How many gradient updates each training makes. By default the preset decides."""
    width: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How many units each hidden layer has. By default the preset decides."""
    actor_width: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How many units the policy network's hidden layers have, if a hard task needs more than
    --width."""
    discount: Annotated[Rate | None, Topic.TRAINING] = None
    """The discount of later rewards in training, which is 0.99 in every preset. Raise it where a
    failure comes long after its cause."""
    logged_rewards: Annotated[bool, Topic.TRAINING] = False
    """Train on the rewards in their own units, as the paper's preset does. The shorter presets
    otherwise scale them to one size."""
    riql_huber: Annotated[Positive | None, Topic.TRAINING] = None
    """RIQL's Huber threshold, in the rewards' units. The default is 1, after any scaling."""
    riql_quantile: Annotated[Fraction | None, Topic.TRAINING] = None
    """RIQL has five critics, and trusts this quantile of their values. The default is 0.25."""
    riql_deterministic: Annotated[bool, Topic.TRAINING] = False
    """Give RIQL a deterministic actor in place of a Gaussian one."""
    seed: Annotated[Count, Topic.RUNNING, Role.SETUP] = 0
    """This decides every random draw."""
    workers: Annotated[Count | None, Topic.RUNNING] = None
    """How many processes train, with one thread each. The default is one for each core. With 0, no
    further process is started."""

    def resized(self, training: Training) -> Training:
        sizes = _given(updates=self.updates, width=self.width, actor_width=self.actor_width)
        sizes |= {"reward_size": None} if self.logged_rewards else {}
        return replace(training, **sizes, **_given(discount=self.discount))

    def plan(self, preset: Preset | None = None) -> Preset:
        """Return the preset with these settings' changes. By default it is the one named."""
        preset = preset or PRESETS[self.preset]
        victim, attacker = self.resized(preset.victim), self.resized(preset.attacker)
        return replace(
            preset,
            victim=victim,
            attacker=attacker,
            riql_huber=self.riql_huber,
            riql_quantile=self.riql_quantile,
            riql_deterministic=self.riql_deterministic,
        )


@dataclass(frozen=True, kw_only=True)
class PolicySettings(_SimulatorSettings, _SizeSettings):
    """The settings for training one policy."""

    learner: Annotated[str | None, Topic.TRAINING, DAILY] = None
    """The learning algorithm, which is fqi, td3bc, iql, cql, riql or bc. The default is td3bc for a
    robot's logs, and otherwise fqi."""
    defence: Annotated[Literal["partition"] | None, Topic.DEFENCES, DAILY] = None
    """With partition, a policy is learned from each supplier's rows, and their median is taken, so
    that no one supplier can steer the result. It needs at least three suppliers."""


@dataclass(frozen=True, kw_only=True)
class PoisonSettings(_SizeSettings, AttackSettings):
    """The settings for writing a poisoned copy of the logs."""

    attacker_updates: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How many updates each of the attacker's own trainings makes. The default is --updates."""
    attacker_reward_size: Annotated[Positive | None, Topic.TRAINING] = None
    """The root mean square to which the attacker scales the rewards for its own trainings. At a
    larger size, IQL departs further from the logged behaviour."""
    light_attacker: Annotated[bool, Topic.ATTACKS] = False
    """Make the contrast attack far cheaper at the larger presets, by giving it small networks and
    only one long training."""

    def plan(self, preset: Preset | None = None) -> Preset:
        plan = super().plan(preset)
        if self.light_attacker:
            small = self.resized(PRESETS["quick"].attacker)
            plan = replace(plan, attacker=small, minor_share=LIGHT_MINOR_SHARE)
        sizes = _given(updates=self.attacker_updates, reward_size=self.attacker_reward_size)
        return replace(plan, attacker=replace(plan.attacker, **sizes))


@dataclass(frozen=True, kw_only=True)
class RlSettings(_SimulatorSettings, PoisonSettings):
    """The settings of a reward audit."""

    learner: Annotated[tuple[str, ...], Topic.TRAINING, DAILY] = ()
    """The learning algorithm to attack, which is fqi, td3bc, iql, cql, riql, or your own as
    file.py:function. It may be repeated. The default is td3bc for a robot's logs, and otherwise
    fqi."""
    fail_under: Annotated[Fraction | None, Topic.GATES, DAILY] = None
    """Exit with status 1 unless the policy surely keeps this share of its lead under every attack.
    The lead is how far clean training scores above the worst control, such as a training with
    inverted rewards."""
    attack: Annotated[tuple[str, ...], Topic.ATTACKS, Role.SETUP] = ()
    """An attack to run, such as contrast, random-invert, mirror, tilt, early-end or shift, or your
    own as file.py:function. It may be repeated. By default, every built-in attack that applies is
    run."""
    defence: Annotated[tuple[Literal["partition", "repair", "riql"], ...], Topic.DEFENCES] = ()
    """Run the attacks again against a defence. partition learns from each supplier separately,
    repair mends the rewards before training, and riql uses that robust learner. It may be
    repeated."""
    trusted_share: Annotated[Fraction, Topic.DEFENCES] = 0.0
    """With --defence repair, the share of the rows whose true rewards the repair is told. They are
    drawn at random."""
    seeds: Annotated[PositiveCount | None, Topic.EFFORT] = None
    """How many times the policy is trained under each attack and control. By default the preset
    decides, and more are added if the verdict is in doubt."""
    in_full: Annotated[bool, Topic.EFFORT] = False
    """Train every seed under every attack and control. Otherwise, once an attack surely breaks the
    policy, those that cannot be the worst stop after their first seed."""
    curve: Annotated[bool, Topic.EFFORT] = True
    """Also try smaller budgets, to find the smallest that breaks the policy."""
    unseen: Annotated[bool, Topic.EFFORT] = True
    """Also try attacks that hide from `gadfly rl scan`, to find the most harm that it would
    miss."""
    by_source: Annotated[bool, Topic.EFFORT, Role.OPERATION] = True
    """Also let each supplier attack alone, with and without the partition defence."""
    episodes: Annotated[PositiveCount | None, Topic.SCORING] = None
    """How many simulated episodes score a policy at each late checkpoint. By default, this depends
    on how much their returns vary."""

    def plan(self, preset: Preset | None = None) -> Preset:
        plan = super().plan(preset)
        episodes = self.episodes or plan.episodes
        early = ceil(plan.early_episodes * episodes / plan.episodes)
        return replace(plan, episodes=episodes, early_episodes=early, **_given(seeds=self.seeds))


@dataclass(frozen=True, kw_only=True)
class CollectSettings(Settings):
    """The settings for collecting logs in a simulator."""

    steps: Annotated[PositiveCount, Topic.EFFORT, DAILY] = 100_000
    """How many rows to log. The policies share them equally."""
    kind: Annotated[CollectKind, Topic.EFFORT, DAILY] = "mixed"
    """The kind of D4RL set to imitate. random takes no policy, medium and expert take one,
    medium-expert takes two, and medium-replay two or more. mixed takes any number."""
    noise: Annotated[NotNegative, Topic.EFFORT, DAILY] = 0.0
    """The standard deviation of the Gaussian noise that is added to each action, on a scale from -1
    to 1. For discrete actions, it is the chance of a random action."""
    physics: Annotated[Physics, Topic.SCORING, DAILY] = "auto"
    """With auto, the v4 robots get D4RL's physics, and all else gets its stock physics."""
    seed: Annotated[Count, Topic.RUNNING, Role.SETUP, DAILY] = 0
    """This decides every random draw."""


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
