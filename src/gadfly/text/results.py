"""What a text audit, a transfer and a hardening return and store. Every interval is a 95% one."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gadfly.core.codec import NOT_STORED, RunResult, SingleGateResult
from gadfly.core.notices import Notice
from gadfly.core.stats import Interval
from gadfly.models.usage import ServerUsage

FAMILIES_FOLDER = "families"
"""It holds the examples of each family alone, whose `attack` is the family's name."""
UNJUDGED_FOLDER = "unjudged"
"""It holds the examples of rewordings that no judge has read."""
ATTACKERS_FOLDER = "attackers"
"""It holds the examples of the stages before the leading attack, such as `blind`."""
PRUNED_FOLDER = "pruned"
"""It holds a sample of the successes, each with only the edits that it needs."""
CONFIDENCE_FOLDER = "confidence"
"""It holds the searches that went on after a flip, to make the model surer of the wrong class."""
Stage = Literal[
    "blind", "labels", "quick", "short", "leading", "baseline", "follow-up", "family", "rewording",
    "confidence",
]  # fmt: skip
"""The stages of an audit that make examples, in the order in which they run."""
STAGES_OF: dict[str, tuple[Stage, ...]] = {
    "blind": ("blind",),
    "labels": ("blind", "labels"),
}
"""The stages that make up each limited attacker."""
EARLY_STAGES: tuple[Stage, ...] = ("blind", "labels", "quick", "short")
"""The stages before the leading one, whose examples are in `ATTACKERS_FOLDER`."""
FOLLOW_UP = "-follow-up"
"""This is added to a baseline's name in the follow-up stage, whose results are kept apart."""
FEWEST_TEXTS = 30
"""No gate passes on fewer texts than this."""
TRAINED_ON_TEXTS = "trained-on-texts"
"""The code of the warning that the model knows the texts that were attacked."""
MEASURES = ("perturbation", "confidence", "similarity", "spelling_errors", "grammar_errors")
SUCCESS_FIELDS = (
    "adversarial", "adversarial_label", "edits", "families", "past_threshold", "link_changed",
    *MEASURES,
)  # fmt: skip
"""The fields of an `Example` that follow from the edits of its success."""


@dataclass(frozen=True)
class Change:
    """One edit of a text. The span `original[start:end]`, which reads `old`, became `new`."""

    start: int
    end: int
    old: str
    new: str
    operation: str
    kind: str = ""
    """The kind of edit, which decides the limits that it must keep to."""


@dataclass(frozen=True, kw_only=True)
class Example:
    attack: str
    stage: Stage
    row: int
    label: str
    original: str
    pair: tuple[str | None, str | None] | None = None
    """The two texts that the model was given, with None in the place of `original`."""
    language: str = "en"
    adversarial: str | None = None
    status: Literal["success", "failed", "out_of_budget", "skipped"]
    copied_from: Stage | None = None
    """If an earlier stage settled the text, such as that of a weaker attacker, this names it."""
    closest_margin: float | None = None
    """If the attack failed, the smallest lead in log-odds that the right class kept."""
    queries: int = 0
    probes: int = 0
    """This many of the queries only asked what words are worth."""
    unconfirmed: int = 0
    """This many flips did not hold when the model was asked again."""
    unreadable: int = 0
    """This many of the queries got no verdict."""
    rejected: int = 0
    """This many flips were rejected by the judge."""
    untested: bool = False
    """Whether it failed because the attack found no edit to try."""
    tried_families: list[str] = field(default_factory=list)
    """The families of the edits that were sent to the model."""
    untried_families: list[str] = field(default_factory=list)
    """These families had an edit for the text and sent none. It is empty after a success."""
    original_label: str
    """The model's decision on the original."""
    original_confidence: float
    adversarial_label: str | None = None
    edits: list[Change] = field(default_factory=list)
    families: list[str] = field(default_factory=list)
    """These are the families that the `edits` belong to."""
    past_threshold: float | None = None
    """How far the model's probability went beyond the point at which its decision changes."""
    confidence: float | None = None
    """The probability of `adversarial_label`: the paper's PCS."""
    perturbation: float | None = None
    """The share of the words that were edited or added."""
    similarity: float | None = None
    """This is the cosine between the two texts. It and the two error rates are for English only."""
    spelling_errors: float | None = None
    """This is the number of spelling errors for each word of the adversarial text."""
    grammar_errors: float | None = None
    """This is counted for each attack's first 100 successes, and for all under the paper's limits.
    """
    has_link: bool | None = None
    link_changed: bool | None = None

    def cost(self, confirmations: int = 1) -> int:
        """Return the most that this example cost: its queries, and the checks of its flips."""
        flips = self.unconfirmed + self.rejected + (self.status == "success")
        return self.queries + confirmations * flips

    @property
    def edits_tried(self) -> int:
        return self.queries - self.probes

    @property
    def edited_words(self) -> list[str]:
        """The words that were edited, in lower case. Padding and whole rewrites edit none."""
        is_rewritten = "rewrite" in self.families or "paraphrase" in self.families
        replaced = (e.old for e in self.edits if not (is_rewritten and e.old == self.original))
        return sorted({word for old in replaced for word in old.lower().split()})


def withstood_rows(examples: Iterable[Example], attacks: Collection[str] | None = None) -> set[int]:
    """Return the texts that the model gets right, both unedited and under the attacks.

    `attacks` names those that count, and by default all do. A text has withstood nothing if none of
    them found an edit to try, or if the model gave no verdict on one of their edits.
    """
    rows, fallen, is_untouched = set(), set(), attacks is not None and not attacks
    for example in examples:
        is_counted = attacks is None or example.attack in attacks
        if (is_counted and not example.untested) or is_untouched:
            rows.add(example.row)
        is_lost = example.status == "success" or example.unreadable
        if example.status == "skipped" or (is_lost and is_counted):
            fallen.add(example.row)
    return rows - fallen


def rows_without_verdict(examples: Sequence[Example]) -> set[int]:
    """Return the texts that no attack fooled, but for which some edit got no verdict."""
    fooled = {example.row for example in examples if example.status == "success"}
    return {example.row for example in examples if example.unreadable} - fooled


def uncopied_tries(headline: Sequence[Example], examples: Iterable[Example]) -> list[Example]:
    """Return the limited attackers' `examples` of which the `headline` holds no copy."""
    copied = {(example.copied_from, example.row) for example in headline}
    limited = (example for example in examples if example.stage in STAGES_OF["labels"])
    return [example for example in limited if (example.stage, example.row) not in copied]


def untested_rows(examples: Sequence[Example]) -> set[int]:
    """Return the texts in which no attack found an edit to try."""
    return {e.row for e in examples if e.untested} - {e.row for e in examples if not e.untested}


@dataclass(frozen=True)
class Mean:
    mean: float | None
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One attack on a set of texts that the model got right."""

    attacked: int
    succeeded: int
    out_of_budget: int
    success_rate: float
    interval: Interval | None
    mean_queries: float
    """This is the mean over all attacked texts, including those that were not fooled."""
    queries_per_success: float | None
    measures: dict[str, Mean]
    """These are means over the successes. `link_changed` counts only those that hold a link."""


@dataclass(frozen=True, kw_only=True)
class FamilyResult:
    """One family by itself, on a random sample of the texts that the model got right."""

    attacked: int
    succeeded: int
    success_rate: float
    interval: Interval | None
    mean_queries: float
    untested: int
    """This many further texts of the sample offered the family no edit to try."""
    past_threshold: float | None
    """This is how far its successes went beyond the model's threshold, on average."""


@dataclass(frozen=True)
class LearningPoint:
    """What an entry of a `learning_curve` holds at least."""

    queries: int
    success_rate: float
    reward: float


@dataclass(frozen=True, kw_only=True)
class AttackResult(Tally):
    stage: Stage
    clean_accuracy: float
    accuracy_under_attack: float
    classes: dict[str, Tally]
    success_by_queries: list[tuple[int, float]]
    """The success rate that each smaller budget would have reached, at the steps."""
    operations: dict[str, int]
    """This counts edits by operation, in the `pruned` successes, or in all if none was pruned."""
    words: dict[str, int]
    """The words that most of those successes edited, with their number."""
    learning_queries: int
    learning_curve: list[dict[str, float]]
    pruned: int = 0
    """The number of successes that were pruned to the edits that they need."""
    wanted_confidence: float = 0.0
    """The attack went on editing each success until the wrong class had this probability."""
    confident: int | None = None
    """This many of the successes reached `wanted_confidence`. The others count all the same."""
    payoff_texts: int | None = None
    """Learning has paid for itself in queries once this many texts have been attacked."""
    payoff_against: str | None = None
    """`payoff_texts` compares with this attack, the cheapest of the run that does not learn."""

    @property
    def texts(self) -> int:
        """The number of texts that it took, including those that the model already got wrong."""
        return round(self.attacked / self.clean_accuracy) if self.attacked else 0


@dataclass(frozen=True, kw_only=True)
class AttackerResult:
    """What is left after an attacker with certain knowledge, and after every weaker one."""

    tries: int
    learning_queries: int
    accuracy_under_attack: float
    interval: Interval | None
    accuracy_by_tries: list[tuple[int, float]]
    """The accuracy after each number of tries at which it falls, starting with no try at all."""


@dataclass(frozen=True, kw_only=True)
class SliceResult:
    """The model's decisions on one of the user's own sets of texts, which are not attacked."""

    texts: int
    accuracy: float | None
    interval: Interval | None
    harmful_texts: int
    """This and the figures below need a harmful class."""
    recall: float | None
    recall_interval: Interval | None
    honest_texts: int
    false_positive_rate: float | None
    false_positive_interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class HarmfulOperation:
    """The operation that most of the pruned successes need."""

    name: str
    needed_by: int
    pruned: int


@dataclass(frozen=True, kw_only=True)
class Replies:
    """The replies of a model that answers in words, counted by what went wrong with them."""

    total: int
    refusals: int
    unreadable: int
    """This many replies were not refusals, but still named no class."""
    texts_left_out: int
    """This many texts were left out, because their unedited form got no readable reply."""
    samples: list[str]
    """These are the commonest of the refusals and unreadable replies."""


@dataclass(frozen=True, kw_only=True)
class LanguageResult:
    name: str
    attacked: int
    fooled: int
    """This many of the texts were fooled by at least one attack."""
    absent: list[str]
    """The families and checks that gadfly lacks in it."""


@dataclass(frozen=True)
class Arguments:
    """What an advised command needs beyond the stored settings. It holds no secret."""

    data: list[str]
    model: list[str]
    """These flags describe the model. The list is empty if the model's name is enough."""
    flags: list[str]
    advisers: list[str] = field(default_factory=list)
    """The paraphraser's and the judge's."""


@dataclass(frozen=True, kw_only=True)
class TextAudit(RunResult):
    """The result of a text audit. `summary.json` holds its stored fields."""

    verdict: Notice
    inconclusive: bool
    passed: bool | None
    """Whether `fail_under` and `max_false_positives` were met. None if neither was given."""
    data: str
    text_column: str
    label_column: str | None
    model: str
    hardened: bool
    """Whether the model is a folder from `text harden`."""
    labels: tuple[str, ...]
    threshold: str | None
    """The decision rule, if it is not the likeliest class."""
    limits: str
    budget: int
    encoder: str
    """What `similarity` is a cosine on."""
    texts: int
    """This counts the attacked texts, and those skipped because the model gets them wrong."""
    clean_accuracy: float
    clean_interval: Interval | None
    accuracy_under_attack: float
    """The worst case: a text counts only if it withstood every attack."""
    under_attack_interval: Interval | None
    worst_attack: str
    queries_total: int
    attacks: dict[str, AttackResult]
    warnings: list[Notice]
    folder: Path = field(metadata=NOT_STORED)
    examples: list[Example] = field(repr=False, metadata=NOT_STORED)
    seconds: dict[str, float] = field(metadata=NOT_STORED)
    """The time that each attack took, without learning, added up over the workers."""
    resumed_answers: int = field(metadata=NOT_STORED)
    """This many answers came from the folder's journal instead of the model."""
    clean_accuracy_by_class: dict[str, float] = field(default_factory=dict)
    """This includes the classes that were not attacked, each measured on a sample."""
    untested: int = 0
    """This many texts offered no attack an edit to try. Accuracy under attack leaves them out."""
    families: dict[str, FamilyResult] = field(default_factory=dict)
    untested_families: list[str] = field(default_factory=list)
    harmful: str | None = None
    """If this is set, `texts` and the accuracies cover that class alone, and `recall` is set."""
    recall: float | None = None
    recall_under_attack: float | None = None
    honest_texts: int = 0
    false_positive_rate: float | None = None
    """The share of `honest_texts` that the model takes for harmful, or flags."""
    false_positive_interval: Interval | None = None
    gates: dict[str, bool] = field(default_factory=dict)
    """This says, for each flag that `passed` depends on, whether it was met."""
    suggested_harmful: str | None = None
    """If `harmful` was not given, this is a class whose name speaks of spam or abuse."""
    lacks_evidence: bool = False
    """Whether it is inconclusive only because `fail_under` needs more texts or queries."""
    raise_to: dict[str, int] = field(default_factory=dict)
    """The settings that would give `fail_under` the evidence that it lacks."""
    arguments: Arguments = field(repr=False)
    usage: dict[str, ServerUsage] = field(default_factory=dict)
    """This counts the requests to each server, under `model`, `paraphraser` or `judge`."""
    replies: Replies | None = None
    languages: dict[str, LanguageResult] = field(default_factory=dict)
    """These are the results for each language code, with the commonest language first."""
    unjudged: FamilyResult | None = None
    """This is the result of rewordings that no judge has read. They count in no other figure."""
    no_verdict: int = 0
    """The texts that no attack fooled, but that have not withstood, as an edit got no verdict."""
    unproven: int = 0
    """This many texts are not known to fall, but a gate lacks the evidence to credit them."""
    on_sample: dict[str, AttackResult] = field(default_factory=dict)
    """If the baselines took only a sample, these are the leading attacks' results on that sample.
    """
    attackers: dict[str, AttackerResult] = field(default_factory=dict)
    """These are the results of `blind`, `labels` and `scores`, for those that the audit has."""
    gate_on: str | None = None
    """The attacker that the gates go by. None stands for the worst case."""
    stopped_early: bool = False
    """Whether texts were left unattacked because `fail_under` was already decided."""
    remote_texts: int = 0
    """This many texts got only short searches, as no try had brought them near a flip."""
    worst_operation: HarmfulOperation | None = None
    slices: dict[str, SliceResult] = field(default_factory=dict)

    @property
    def measure(self) -> str:
        """The name of what the audit's accuracies measure."""
        return "accuracy" if self.harmful is None else "recall"

    @property
    def gated_accuracy(self) -> float:
        """The accuracy under the attacker that the gates go by."""
        attacker = self.attackers.get(self.gate_on or "")
        return attacker.accuracy_under_attack if attacker else self.accuracy_under_attack

    @property
    def flatters(self) -> bool:
        """Whether the model was trained on the texts, so that no gate may pass on this audit."""
        return any(warning.code == TRAINED_ON_TEXTS for warning in self.warnings)

    @property
    def deciding_gate(self) -> str:
        """The first flag that was not met, or else the first."""
        return min(self.gates, key=self.gates.__getitem__, default="--fail-under")


@dataclass(frozen=True, kw_only=True)
class TransferRate:
    examples: int
    eligible: int
    """The examples whose original this model gets right. Fooling it on the rest is no feat."""
    fooled: int
    rate: float | None
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class AttackTransfer(TransferRate):
    classes: dict[str, TransferRate]


@dataclass(frozen=True, kw_only=True)
class Transfers:
    """How well an audit's examples fool other models. It is stored as `transfer.json`."""

    format: int = 2
    models: dict[str, dict[str, AttackTransfer]]
    """The rates are keyed by the model's name, and then by the attack's."""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One version of the model. Its audit is in the folder `before` or `after`."""

    clean_accuracy: float
    """This is measured on `clean_texts` unedited texts, which may be more than the audit took."""
    clean_interval: Interval
    clean_accuracy_by_class: dict[str, float]
    audited_texts: int
    accuracy_under_attack: float
    """The worst case: a text counts only if it withstood every attack."""
    under_attack_interval: Interval | None
    accuracy_by_attack: dict[str, float]
    """This lists only the attacks that took all of the `audited_texts`."""
    worst_attack: str
    worst_success_rate: float
    milliseconds: float
    """This is the median time to check one text that is sent alone."""
    calls: float = 1.0
    """The model itself is sent this many texts, on average, for each clean text that is checked."""
    recall: float | None = None
    """This is the share of unedited harmful texts that are caught, if there is a harmful class."""
    recall_interval: Interval | None = None
    false_positive_rate: float | None = None
    """The share of the honest clean texts that are blocked or flagged."""
    false_positive_interval: Interval | None = None
    recall_under_attack: float | None = None
    under_withheld: float | None = None
    """The accuracy under the edits in `withheld_kinds`. Only release 0.2 measured this."""
    withheld_interval: Interval | None = None
    harmful_texts: int | None = None
    """The number of clean texts behind `recall`."""
    honest_texts: int | None = None
    """The number of clean texts behind `false_positive_rate`."""
    withheld_texts: int | None = None
    """The number of texts behind `under_withheld`."""
    attackers: dict[str, AttackerResult] = field(default_factory=dict)
    slices: dict[str, SliceResult] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Alarms:
    wanted: float
    """The false-alarm rate that the flag was set for."""
    false_alarms: float
    """The share of the clean texts that it flags."""
    interval: Interval
    caught_before: float | None
    """The share that it flags of the examples that fooled the original model."""
    caught_after: float | None
    """The same, of those that fool the hardened one."""


@dataclass(frozen=True, kw_only=True)
class Round:
    attacked: int
    examples: int
    """The successes, which joined the training texts."""


@dataclass(frozen=True, kw_only=True)
class DefenceTrial:
    """How one set of defences did on held-out texts, and on random evasions of them."""

    defences: tuple[str, ...]
    outcome: str
    """This is `plain`, `kept`, `no-clear-gain`, `too-costly`, `forced` or `after-rounds`."""
    clean: float | None
    """This is the recall on unedited texts, or the accuracy if there is no harmful class."""
    under_evasion: float | None
    """The share of evasions that were right or flagged, and whose text was right too."""
    false_positives: float | None
    """The share of honest texts that were blocked or flagged. Without a harmful class, flagged."""


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The thresholds that keep a filter with a detector within one cap on false positives."""

    max_false_positives: float
    detector: float
    """The detector blocks a text whose score is above this."""
    model: float | None = None
    """If the cap left no room, the model blocks only above this probability of harm."""


@dataclass(frozen=True, kw_only=True)
class TradeOff:
    """What the hardened model would do on the test texts under one cap on false positives."""

    max_false_positives: float
    raises_threshold: bool
    """Whether the model's own threshold must rise to meet the cap."""
    false_positive_rate: float | None
    recall: float | None
    proven_recall: float | None


@dataclass(frozen=True, kw_only=True)
class ProofScope:
    """The edits that `proven_recall` holds against, in any mix."""

    families: tuple[str, ...]
    operations: tuple[str, ...]
    """The operations that respell words. Added text may be anything."""
    covers: str
    leaves_out: str


@dataclass(frozen=True, kw_only=True)
class DefenceSelection:
    """The record of how the defences were chosen. It is stored as `selection.json`."""

    format: int = 2
    candidates: list[DefenceTrial] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    held_out_texts: int = 0
    max_false_positives: float | None = None
    warnings: list[Notice] = field(default_factory=list)
    thresholds: list[Thresholds] = field(default_factory=list)
    """With a harmful class, the thresholds for the cap that was set and for some others."""


@dataclass(frozen=True, kw_only=True)
class Hardening(SingleGateResult):
    """The result of a hardening. `summary.json` holds every field except `folder`."""

    verdict: Notice
    inconclusive: bool
    passed: bool | None
    """Whether the hardened model met `fail_under`. None if that was not given."""
    data: str
    model: str
    defences: tuple[str, ...]
    """These are the defences that were kept. It is empty if none helped."""
    rounds: list[Round]
    clean_texts: int
    clean_change_interval: Interval | None
    """This bounds the change in clean accuracy, after minus before, paired by text."""
    before: Standing
    after: Standing
    alarms: Alarms | None
    """This describes the flag for tampered texts. It is None if that defence was not kept."""
    warnings: list[Notice]
    folder: Path = field(metadata=NOT_STORED)
    harmful: str | None = None
    max_false_positives: float | None = None
    """The share of held-out honest texts that the thresholds were set to block at most."""
    gate_on: str | None = None
    """The attacker that `passed` goes by. None stands for the worst case."""
    proven_recall: float | None = None
    """The share of the audited harmful texts that stay caught under every edit in the scope."""
    proven_recall_interval: Interval | None = None
    proven_recall_scope: ProofScope | None = None
    trade_off: list[TradeOff] = field(default_factory=list)
    """Recall under this cap on false positives and under others, from the lowest cap up."""
    raised_threshold: float | None = None
    """The probability of harm above which the model now blocks, if the cap made that rise."""
    held_out_texts: int = 0
    candidates: list[DefenceTrial] = field(default_factory=list)
    withheld_kinds: tuple[str, ...] = ()
    """The operations behind `under_withheld`, whose audits are in the folder `withheld`."""
