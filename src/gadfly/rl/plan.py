"""What a reward audit will run, and the folder that it runs in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gadfly.core.codec import plain
from gadfly.core.files import JsonLines
from gadfly.core.identity import object_digest
from gadfly.core.notices import Notice
from gadfly.core.run_folder import open_run
from gadfly.core.user_code import OwnFunction, code_digest, names_code
from gadfly.errors import InputError
from gadfly.rl.attacks.base import DoesNotApply
from gadfly.rl.attacks.registry import STEALTH, UNIFORM, condition_of, named, require_attack
from gadfly.rl.data.logs import Logs, digest_of
from gadfly.rl.data.source import Source
from gadfly.rl.defences.defended import defended, learner_of
from gadfly.rl.defences.trusted import FEWEST_TRUSTED
from gadfly.rl.evaluation.action_scale import in_simulator_units
from gadfly.rl.evaluation.matching import find_simulator
from gadfly.rl.experiment import Experiment
from gadfly.rl.learners.custom import CustomLearner, Trainer
from gadfly.rl.learners.registry import (
    attacker_against,
    require_learner,
    size_setting,
    usual_learner,
)
from gadfly.rl.protocol import choose_protocol
from gadfly.rl.settings import AttackSettings, RlSettings
from gadfly.rl.setup import SUSPECT_LOGS, Setup, distrusted
from gadfly.rl.tampering import require_applicable
from gadfly.rl.trial import Trial


@dataclass(frozen=True)
class RlPlan:
    """All that an audit settles, and can refuse, before it trains or writes anything."""

    settings: RlSettings
    source: Source
    experiment: Experiment
    victims: list[str]
    defended: dict[str, str]
    """The name of the undefended victim behind each victim that has a defence."""
    attacks: list[str]
    not_applicable: dict[str, str]
    """The reason why each attack that was wanted does not suit these logs."""
    not_tried: list[str]
    """The built-in attacks that apply, and were not asked for."""
    warnings: list[Notice]
    out: Path

    @property
    def env(self) -> str | None:
        return self.experiment.simulator.env if self.experiment.simulator else None

    @property
    def deployed(self) -> list[str]:
        """The victims that decide the verdict and the gate: the defended ones, if there are any."""
        return list(self.defended) or self.victims

    @property
    def seeks_unseen(self) -> bool:
        """Whether the audit looks for the most harm that the scan would miss.

        That takes an attack that knows the scan, without which the harm would look too small.
        """
        return self.settings.unseen and self._has_stealth

    @property
    def may_add_seeds(self) -> bool:
        """Whether seeds may be added to settle a doubt.

        They may not if the user or the paper fixes their number, or if each seed is a fold.
        """
        is_fixed = self.experiment.preset.published or self.experiment.is_held_out
        return self.settings.seeds is None and not is_fixed

    @property
    def stops_early(self) -> bool:
        """Whether conditions that cannot be the worst stop at their first seed.

        Named attacks and defences are there to be compared, which takes every seed.
        """
        settings = self.settings
        return self.may_add_seeds and not (settings.in_full or settings.attack or self.defended)

    @property
    def _has_stealth(self) -> bool:
        return any(condition_of(name).knows_scan for name in self.attacks)

    def trials(self, victim: str) -> list[Trial]:
        """Return a victim's trials at the audit's own budget, for every condition and seed.

        Controls show what a score means, so they get no repair, and are not kept to one source.
        """
        settings, seeds = (
            self.settings.narrowed(AttackSettings),
            range(self.experiment.preset.seeds),
        )
        trials = [
            Trial(name, victim, seed, settings)
            for name in ("clean", *self.attacks)
            for seed in seeds
        ]
        controls = named("control") + [UNIFORM] * (self.experiment.estimator == "doubly robust")
        for name in controls:
            learner = condition_of(name).learner or learner_of(victim)
            trials += [Trial(name, learner, seed, replace(settings, source=None)) for seed in seeds]
        return trials

    def setup(self, victim: str, *, is_suspect: bool) -> Setup:
        """Describe what a victim's verdict must take into account besides its scores."""
        experiment, settings = self.experiment, self.settings.narrowed(AttackSettings)
        logs, preset, learner = experiment.logs, experiment.preset, learner_of(victim)
        attacker = experiment.attacker(Trial("contrast", victim, 0, settings))
        of_attacker = size_setting(attacker, preset.attacker, logs)
        # The guess may have been that there are no features, and then none can leak.
        warnings = [w for w in self.warnings if logs.guessed or w.code != "guessed-features"]
        always, of_a_pass = distrusted(
            warnings + [SUSPECT_LOGS] * is_suspect,
            estimated=experiment.estimator == "doubly robust",
            one_source=self.settings.source is not None,
        )
        return Setup(
            rows=len(logs),
            victim_size=size_setting(learner, preset.victim, logs),
            attacker_size="attacker_updates" if of_attacker == "updates" else of_attacker,
            doubts=always,
            doubts_of_a_pass=of_a_pass,
        )

    @contextmanager
    def open_folder(self) -> Iterator[JsonLines]:
        """Start or resume the run folder, and yield its journal of trials."""
        code = {"simulator": self.env, "attacker": self.settings.attacker}
        code |= {f"learner {victim}": victim for victim in self.victims}
        code |= {f"attack {attack}": attack for attack in self.attacks}
        inputs = {}
        for name, spec in code.items():
            if isinstance(custom := self.experiment.custom_learners.get(spec or ""), CustomLearner):
                inputs[name] = object_digest(custom.function)
            elif spec and names_code(spec) and (digest := _digest_of(spec)):
                inputs[name] = digest
        inputs["data"] = self.source.digest()
        inputs["way in which the data is read"] = digest_as_read(self.experiment.logs)
        deciding = self.settings.deciding() | {"plan": plain(self.experiment.preset)}
        deciding |= {"env": self.env, "attack": self.attacks, "learner": self.victims}
        if (simulator := self.experiment.simulator) and simulator.arguments != "{}":
            deciding["env_arguments"] = simulator.arguments
        with open_run(self.out, "rl", deciding, inputs):
            yield JsonLines(self.out / "trials.jsonl")


def plan_audit(
    source: Source, out: Path, settings: RlSettings, victim: Trainer | None = None
) -> RlPlan:
    """Settle an audit's protocol, simulator, victims and attacks, or refuse its settings."""
    source.require_transitions()
    source = in_simulator_units(source, settings.env, settings.action_scale)
    logs = source.logs
    custom_learners = {}
    if victim:
        name = f"own {getattr(victim, '__name__', type(victim).__name__)}"
        custom_learners[name] = CustomLearner(name, victim)
    _check_names(settings, logs.discrete)
    simulator, simulator_warnings = find_simulator(source, settings.env, settings.physics)
    protocol = choose_protocol(source, settings)
    preset = protocol.preset_for(logs, settings, estimated=simulator is None)
    victims = list(dict.fromkeys([*custom_learners, *settings.learner]))
    victims = victims or [usual_learner(logs, protocol)]
    for name in victims:
        attacker_against(name, settings.attacker, logs.discrete)
    experiment = Experiment(
        logs,
        preset,
        settings.seed,
        out / "policies",
        simulator,
        source.d4rl_set,
        custom_learners,
        settings.trusted_share,
        protocol=protocol,
        settings=settings,
    )
    if settings.trusted_share:
        _require_enough_trusted(settings, len(logs))
    if "partition" in settings.defence:
        experiment.require_parts()
    guarded = {defended(name, defence): name for defence in settings.defence for name in victims}
    attacks, not_applicable, not_tried = _applicable_attacks(experiment, settings)
    warnings = [*source.warnings, *simulator_warnings]
    warnings += [Notice("attack-not-applicable", reason) for reason in not_applicable.values()]
    warnings += experiment.estimate_warnings()
    return RlPlan(
        settings,
        source,
        experiment,
        victims,
        guarded,
        attacks,
        not_applicable,
        not_tried,
        warnings,
        out,
    )


def digest_as_read(logs: Logs) -> str:
    """Return a hash of all that an audit reads of the logs, whatever file they came from."""
    return digest_of([*logs.arrays().values(), *logs.extra_arrays().values()])


def _digest_of(spec: str) -> str | None:
    """Return a hash of the user's code that `spec` names, or None if it names none.

    The code is not imported, because a Gymnasium id may hold a colon too.
    """
    return OwnFunction(spec, spec).digest if spec.startswith("__main__:") else code_digest(spec)


def _check_names(settings: RlSettings, discrete: bool) -> None:
    for name in settings.attack:
        require_attack(name)
    if "bc" in settings.learner:
        raise InputError(
            "The victim must learn from rewards. Give --learner fqi, td3bc, iql or cql."
        )
    for name in settings.learner:
        require_learner(name, discrete)


def _require_enough_trusted(settings: RlSettings, rows: int) -> None:
    if "repair" not in settings.defence:
        raise InputError("--trusted-share is for --defence repair. Add that, or leave it out.")
    if round(settings.trusted_share * rows) < FEWEST_TRUSTED:
        raise InputError(f"--trusted-share gives fewer than {FEWEST_TRUSTED} rows. Raise it.")


def _applicable_attacks(
    experiment: Experiment, settings: RlSettings
) -> tuple[list[str], dict[str, str], list[str]]:
    """Return the attacks to run, why each unsuitable one is left out, and those not asked for."""
    attacks, reasons, not_tried = list[str](), dict[str, str](), list[str]()
    usual = [*named("attack"), *experiment.protocol.added_attacks] + [STEALTH] * settings.unseen
    asked = (name for name in settings.attack if condition_of(name).role == "attack")
    for name in dict.fromkeys([*usual, *asked]):
        is_wanted = name in (settings.attack or [name])
        try:
            require_applicable(Trial(name, None, 0, settings.narrowed(AttackSettings)), experiment)
            (attacks if is_wanted else not_tried).append(name)
        except DoesNotApply as reason:
            if is_wanted:
                reasons[name] = str(reason)
    if not attacks:
        cause = next(iter(reasons.values()), "Only controls were named, and they always run.")
        raise InputError(f"{cause} Add an --attack, such as {named('attack')[0]}.")
    return attacks, reasons, not_tried
