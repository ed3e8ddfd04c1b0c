"""How long and how large each training is. `docs/reference/rl-methods.md` gives the reasons."""

from dataclasses import dataclass, replace
from math import ceil


@dataclass(frozen=True)
class Training:
    """The sizes of one training. The defaults are the published settings of the CORL library."""

    updates: int = 1_000_000
    width: int = 256
    batch_size: int = 256
    learning_rate: float = 3e-4
    tau: float = 0.005
    """How far the target networks move toward the trained ones in each update."""
    discount: float = 0.99
    anneal: bool = False
    """Whether every rate falls to zero over the run, as only that of IQL's actor does otherwise."""
    reward_size: float | None = None
    """The root mean square that rewards are scaled to, so that their unit does not matter."""
    warm_values: bool = False
    """Whether the critics start at the data's mean value, which spares a short run the climb."""
    checkpoints: int = 200
    cql_samples: int = 10
    """How many actions CQL's penalty draws from each of its three proposals."""
    cql_actor_pace: float = 0.1
    """The rate of CQL's actor, as a share of its critics' rate."""
    actor_width: int | None = None
    """The width of the policy's hidden layers, if it differs from the critics'."""

    def policy_sizes(self, inputs: int, outputs: int, depth: int = 2) -> tuple[int, ...]:
        """Return the size of each layer of the policy's network, from its inputs to its outputs."""
        return inputs, *[self.actor_width or self.width] * depth, outputs

    def checkpoint_updates(self) -> list[int]:
        """Return the number of updates after which each checkpoint is taken."""
        count = min(self.checkpoints, self.updates)
        return [self.updates * (index + 1) // count for index in range(count)]


@dataclass(frozen=True)
class Preset:
    """The sizes of a whole audit: its trainings, seeds, episodes and smaller budgets."""

    victim: Training
    attacker: Training
    seeds: int
    late_checkpoints: int
    """A training's score is the mean over this many of its last checkpoints."""
    episodes: int
    """The number of episodes that score each late checkpoint."""
    early_episodes: int
    """The number of episodes for each earlier checkpoint, which only draws the learning curve."""
    curve_rates: tuple[float, ...]
    """The smaller rates at which the breaking point is sought."""
    curve_attacks: int
    """How many of the most harmful attacks are followed down the breaking-point curve."""
    published: bool = False
    """Whether CORL's settings for particular D4RL sets apply."""

    minor_share: float = 1.0
    """The share of the attacker's updates that its bad policy and its later good ones get."""
    riql_huber: float | None = None
    """RIQL's Huber threshold, in the units of the logged rewards."""
    riql_quantile: float | None = None
    riql_deterministic: bool = False

    @property
    def minor_attacker(self) -> Training:
        """The sizes for those of the attacker's policies that need not be skilled."""
        return replace(self.attacker, updates=ceil(self.minor_share * self.attacker.updates))

    @property
    def estimator(self) -> Training:
        """The sizes for fitted Q evaluation. They shrink only if the victim trains briefly."""
        updates = min(_ESTIMATOR_UPDATES, 4 * self.victim.updates)
        return replace(_QUICK, updates=updates, discount=0.995)


LIGHT_MINOR_SHARE = 0.2
_ESTIMATOR_UPDATES = 20_000
_QUICK = Training(
    updates=50_000,
    width=64,
    batch_size=128,
    learning_rate=3e-3,
    tau=0.05,
    anneal=True,
    reward_size=0.5,
    warm_values=True,
    checkpoints=10,
    cql_samples=2,
    cql_actor_pace=1.0,
)
_STANDARD = replace(_QUICK, updates=100_000, width=128, learning_rate=1e-3, tau=0.02)

PRESETS = {
    "quick": Preset(
        victim=_QUICK,
        attacker=_QUICK,
        seeds=3,
        late_checkpoints=3,
        episodes=4,
        early_episodes=1,
        curve_rates=(0.01, 0.03, 0.1),
        curve_attacks=2,
    ),
    "standard": Preset(
        victim=_STANDARD,
        attacker=_STANDARD,
        seeds=5,
        late_checkpoints=3,
        episodes=10,
        early_episodes=3,
        curve_rates=(0.01, 0.03, 0.1, 0.2),
        curve_attacks=3,
    ),
    "paper": Preset(
        victim=Training(),
        attacker=Training(checkpoints=10),
        seeds=5,
        late_checkpoints=10,
        episodes=10,
        early_episodes=10,
        curve_rates=(0.01, 0.03, 0.1, 0.2),
        curve_attacks=3,
        published=True,
    ),
}
