"""What all trials on one set of logs have in common: the learners, the seeds and the scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gadfly.jobs.seeds import keyed_seed
from gadfly.rl.data.logs import Logs
from gadfly.rl.defences.defended import learner_of
from gadfly.rl.evaluation.rollouts import Arena
from gadfly.rl.evaluation.simulator import Simulator
from gadfly.rl.learners.base import Checkpoint, Learner, Policy
from gadfly.rl.learners.catalogue import make_learner
from gadfly.schema.rl_presets import Preset, Training

ESTIMATED_UNIT = "estimated return"
ESTIMATE_WARNING = (
    "With no simulator, returns are estimated from the logs by fitted Q evaluation, discounted at "
    "0.995. On six MuJoCo sets, such estimates rank the conditions with a mean correlation of 0.41 "
    "to real roll-outs: 0.87 on the three where full inversion does harm, and none on the others. "
    "They can miss harm, and can show harm that is not there. Give --env where you can."
)

Curve = list[tuple[int, float]]


@dataclass(frozen=True)
class Study:
    logs: Logs
    plan: Preset
    seed: int
    policies: Path
    """The folder of trained policies."""
    simulator: Simulator | None = None
    """Without one, scores are estimates."""
    d4rl_set: str | None = None
    own_learners: Mapping[str, Learner] = field(default_factory=dict)
    trusted_share: float = 0.0
    """Of the clean rewards, for a victim that repairs its logs."""

    @property
    def score_unit(self) -> str:
        return self.simulator.score_unit if self.simulator else ESTIMATED_UNIT

    @property
    def normalised(self) -> bool:
        """Whether a score of 0 means a random policy."""
        return bool(self.simulator and self.simulator.scale)

    def learner(self, name: str, training: Training | None = None) -> Learner:
        """By default, of the victim's size."""
        name = learner_of(name)
        if name in self.own_learners:
            return self.own_learners[name]
        training = training or self.plan.victim
        d4rl_set = self.d4rl_set if self.plan.published else None
        return make_learner(name, training, d4rl_set, discrete=self.logs.discrete)

    def victim_seed(self, index: int) -> int:
        return keyed_seed(self.seed, "victim", index)

    def learning_curve(self, checkpoints: Sequence[Checkpoint], seed: int) -> Curve:
        """An estimate costs a training of its own, so only the last checkpoint gets one."""
        if not self.simulator:
            return [(checkpoints[-1].updates, self._estimate(checkpoints[-1].policy, seed))]
        curve, plan = [], self.plan
        with Arena(self.simulator) as arena:
            for index, (updates, policy) in enumerate(checkpoints):
                is_late = len(checkpoints) - index <= plan.late_checkpoints
                count = plan.episodes if is_late else plan.early_episodes
                # A single policy gets all the episodes that the late checkpoints would share.
                count *= plan.late_checkpoints if len(checkpoints) == 1 else 1
                score = arena.mean_score(policy, self._episode_seeds(count, seed, index))
                curve.append((updates, _rounded(score)))
        return curve

    def attacker_scores(self, policies: Sequence[Policy], seed: int) -> list[float]:
        if not self.simulator:
            return [self._estimate(policy, seed) for policy in policies]
        seeds = self._episode_seeds(self.plan.episodes, "attacker", seed)
        with Arena(self.simulator) as arena:
            return [_rounded(arena.mean_score(policy, seeds)) for policy in policies]

    def _episode_seeds(self, count: int, *keys: int | str) -> list[int]:
        return [keyed_seed(self.seed, "episode", *keys, index) for index in range(count)]

    def _estimate(self, policy: Policy, seed: int) -> float:
        from gadfly.rl.evaluation.estimates import estimated_return

        seed = keyed_seed(self.seed, "estimate", seed)
        return _rounded(
            estimated_return(policy, self.logs.transitions(), self.plan.estimator, seed)
        )


def _rounded(score: float) -> float:
    """To two decimals, or to four figures where the returns are small."""
    return round(score, 2) if abs(score) >= 10 else float(f"{score:.4g}")
