"""What a user may choose about a text audit, a training and a hardening."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, get_args

from gadfly.core.settings import (
    DAILY,
    BelowOne,
    Count,
    Fraction,
    PositiveCount,
    Rate,
    Role,
    Settings,
    Share,
    Topic,
    declared,
    flag_of,
)
from gadfly.errors import InputError
from gadfly.models.settings import ModelSettings

AttackName = Literal["guided", "reinforcebug-paper", "textfooler", "textbugger", "greedy", "random"]
FAMILY_ATTACKS = ("guided", "greedy", "random")
"""The attacks that search the run's families of edits, the strongest first."""
PUBLISHED_ATTACKS = ("reinforcebug-paper", "textfooler", "textbugger")
PAPER_CONFIDENCE = 0.9
PARAPHRASE = "paraphrase"
"""The name of a family, and of the attack that tries it after the others."""
LEADING_ATTACK = "guided"
_USUAL_ATTACKS = (LEADING_ATTACK, "greedy", "random")
Attacker = Literal["blind", "labels", "scores"]
"""What an evader may know of the model: nothing, its decisions, or its scores."""
LABELS_TRIES = 10
Family = Literal[
    "typo", "obfuscation", "unicode", "padding", "wording", "paraphrase", "instruction", "rewrite"
]
_SMALL_FAMILIES: tuple[Family, ...] = ("typo", "wording")
LimitsName = Literal["default", "strict", "paper", "open"]
NameFinderName = Literal["rule", "spacy", "none"]
Architecture = Literal["linear", "wordcnn", "charcnn", "bilstm", "rcnn"]
ARCHITECTURES: tuple[Architecture, ...] = get_args(Architecture)
Defence = Literal["detector", "guard", "as-written", "flag", "retrain"]
DEFENCES: tuple[Defence, ...] = get_args(Defence)
"""These are all the defences, in the order in which they are tried."""


@dataclass(frozen=True, kw_only=True)
class Columns(Settings):
    """How a file of texts is read."""

    text_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """The column that holds the texts, by name or number. It is guessed when left out."""
    label_column: Annotated[str | None, Topic.DATA, DAILY] = None
    """The column that holds the labels. It is guessed when left out. Write none if the texts have
    no labels."""
    encoding: Annotated[str | None, Topic.DATA] = None
    """The file's encoding, such as cp1251. It is guessed when left out."""
    label_threshold: Annotated[float | None, Topic.DATA] = None
    """Turn a column of scores into labels. A score of at least this is class 1, and any other is
    class 0."""
    pair_column: Annotated[str | None, Topic.DATA, Role.TERM] = None
    """For a model that reads pairs of texts, the column with the text that is never edited. The
    model gets the two texts in the order of their columns."""


@dataclass(frozen=True, kw_only=True)
class TextSettings(Columns, ModelSettings):
    """The settings of a text audit."""

    harmful: Annotated[str | None, Topic.ATTACKS, DAILY] = None
    """The class that the model exists to catch, such as spam. Only texts of this class are
    attacked, harmless sentences may be added to them, and the result is the recall of this
    class."""
    max_texts: Annotated[PositiveCount | None, Topic.EFFORT, DAILY] = None
    """Attack at most this many texts."""
    max_queries: Annotated[PositiveCount | None, Topic.EFFORT, DAILY] = None
    """Send the model at most this many texts in all, including those that the attacks learn from.
    In `text harden`, each audit gets this many."""
    budget: Annotated[Count, Topic.EFFORT, DAILY] = 100
    """The most queries that each attack may spend on one text. A query is one text sent to the
    model."""
    family: Annotated[tuple[Family, ...], Topic.EDITS, Role.SETUP, DAILY] = ()
    """A family of related edits to try. It may be repeated. By default, the audit tries every
    family that applies and needs no second model."""
    protect: Annotated[tuple[str, ...], Topic.EDITS, DAILY] = ()
    """A regular expression whose matches are never edited. It may be repeated."""
    fail_under: Annotated[Fraction | None, Topic.GATES, DAILY] = None
    """Exit with status 1 unless accuracy under attack is surely at least this share, from 0 to 1.
    With --harmful, it is the recall that counts. Without --max-texts, the audit stops as soon as
    this is decided."""
    gate_on: Annotated[Attacker | None, Topic.GATES] = None
    """The attacker that the gates go by. blind never asks the model, and has one try. labels sees
    the model's decisions, and has ten tries. scores also sees its scores, and has the whole budget.
    By default, the gates go by the worst case."""
    slice: Annotated[tuple[str, ...], Topic.DATA, Role.OPERATION] = ()
    """A further file of texts, given as NAME=FILE, on which the model's decisions are reported
    separately. With --harmful, texts without labels count as honest, unless you write
    NAME:CLASS=FILE. It may be repeated."""
    max_false_positives: Annotated[Fraction | None, Topic.GATES, DAILY] = None
    """Exit with status 1 unless the share of honest texts that the model blocks is surely at most
    this. It needs --harmful."""

    attack: Annotated[tuple[str, ...], Topic.ATTACKS, Role.SETUP] = ()
    """An attack to run on every text. gadfly's own are guided, greedy and random. The published
    ones are reinforcebug-paper, textfooler and textbugger. Give your own as file.py:function. It
    may be repeated. By default, guided attacks every text, and greedy and random attack a sample
    and any text that guided could not fool."""
    in_full: Annotated[bool, Topic.ATTACKS, Role.SETUP] = False
    """Give each default attack its whole budget on every text, and take no shortcut in learning.
    This is slower."""
    only_class: Annotated[str | None, Topic.ATTACKS] = None
    """Attack only the texts of this class."""
    toward: Annotated[str | None, Topic.ATTACKS] = None
    """Count only a change to this class as a success."""
    confidence: Annotated[BelowOne | None, Topic.ATTACKS, Role.SETUP] = None
    """Go on editing a text that has fooled the model, until the model gives the wrong class this
    probability. A text that falls short of it still counts as fooled. The default is 0.9 for
    reinforcebug-paper, and 0 for the other attacks."""
    paper_share: Annotated[Share, Topic.ATTACKS] = 0.3
    """The largest share of a text's words that reinforcebug-paper may edit. It may always edit one
    word."""
    prune: Annotated[bool, Topic.ATTACKS] = False
    """Once a text has fooled the model, spend the rest of its budget on undoing the edits that it
    does not need."""
    probe_share: Annotated[Fraction, Topic.ATTACKS, Role.SETUP] = 0.5
    """The largest share of a text's budget that an attack may spend on deleting words to see which
    of them matter."""

    operation: Annotated[tuple[str, ...], Topic.EDITS] = ()
    """Try only this kind of edit, such as spaced. The report names each operation. It may be
    repeated."""
    limits: Annotated[LimitsName, Topic.EDITS, Role.SETUP] = "default"
    """How far an edit may change a text. strict allows less than default, paper has the
    ReinforceBug paper's limits, and open has none."""
    edit: Annotated[tuple[str, ...], Topic.EDITS] = ()
    """An edit of your own, given as file.py:function. The function takes a word, and returns its
    replacements. It may be repeated."""
    rewrite: Annotated[tuple[str, ...], Topic.EDITS] = ()
    """A rewrite of your own, given as file.py:function. The function takes a whole text, and
    returns its variants. It may be repeated."""
    own_padding: Annotated[bool, Topic.EDITS] = False
    """Let the guided attack also add sentences from your own honest texts. Those sentences are then
    stored in the policy, the examples and the report."""
    language: Annotated[str, Topic.EDITS, Role.SETUP] = "auto"
    """The texts' language, as a code such as de. With auto, it is detected for each text."""
    names: Annotated[NameFinderName, Topic.EDITS] = "rule"
    """How gadfly finds names, which it never edits. spacy needs the extra gadfly[spacy]. With none,
    names and the words of hashtags may be edited."""
    replacements: Annotated[PositiveCount, Topic.EDITS] = 4
    """How many replacements each operation offers for a word."""
    glove: Annotated[Path | None, Topic.EDITS, Role.FILE] = None
    """A file of GloVe vectors, to take related words from."""
    counter_fitted: Annotated[Path | None, Topic.EDITS, Role.FILE] = None
    """A file of counter-fitted vectors, to take further synonyms from."""

    family_texts: Annotated[Count, Topic.EFFORT] = 30
    """How many texts are also attacked with each family of edits alone, to measure that family's
    success rate."""
    prune_texts: Annotated[Count, Topic.EFFORT, Role.OPERATION] = 30
    """How many examples are cut down to the edits that they need. The report shows those first."""
    least_texts: Annotated[Count, Topic.EFFORT] = 100
    """If --max-queries is tight, cut learning and long searches so that at least this many texts
    are attacked."""
    confirmations: Annotated[PositiveCount | None, Topic.EFFORT] = None
    """How many times an edited text must fool the model before it counts. The default is 3 if the
    model's answers may vary, as a chat model's do, and otherwise 1."""

    policy: Annotated[Path | None, Topic.LEARNING, Role.FILE] = None
    """The folder of an earlier audit. The attacks reuse what they learned there, and do not learn
    again."""
    learn_share: Annotated[Fraction, Topic.LEARNING, Role.SETUP] = 0.7
    """The share of DATA that the attacks learn from. The rest is attacked. A split column or a
    second file overrides this."""
    learn_texts: Annotated[Count | None, Topic.LEARNING] = None
    """Learn on at most this many texts. The default is 5,000."""
    paper_episodes: Annotated[Count, Topic.LEARNING] = 30
    """The most times that reinforcebug-paper goes over its learning texts. With 0 it is not
    trained, and chooses its edits at random."""
    paper_queries: Annotated[PositiveCount, Topic.LEARNING] = 100_000
    """The most queries that reinforcebug-paper spends on learning."""
    paper_words: Annotated[PositiveCount, Topic.LEARNING] = 3000
    """How many of the commonest words reinforcebug-paper may choose to edit."""
    paper_phi: Annotated[Fraction, Topic.LEARNING] = 0.9
    """In training, reinforcebug-paper ends an episode once this share of its texts has fooled the
    model."""

    paraphraser: Annotated[str | None, Topic.ADVISERS, Role.SECRET] = field(
        default=None, repr=False
    )
    """The address of a chat model that rewords each text."""
    paraphraser_model: Annotated[str | None, Topic.ADVISERS] = None
    """The paraphraser's name on its server."""
    paraphraser_header: Annotated[tuple[str, ...], Topic.ADVISERS, Role.SECRET] = field(
        default=(), repr=False
    )
    """A header, as in --header, that is sent to the paraphraser alone."""
    judge: Annotated[str | None, Topic.ADVISERS, Role.SECRET] = field(default=None, repr=False)
    """The address of a chat model that checks whether an edited text keeps its meaning and its
    label. Without a judge, the paraphraser's rewordings are shown, but count in no figure."""
    judge_model: Annotated[str | None, Topic.ADVISERS] = None
    """The judge's name on its server."""
    judge_header: Annotated[tuple[str, ...], Topic.ADVISERS, Role.SECRET] = field(
        default=(), repr=False
    )
    """A header, as in --header, that is sent to the judge alone."""
    judge_all: Annotated[bool, Topic.ADVISERS] = False
    """Have the judge check every edited text that fooled the model, and not only the rewordings."""

    force: Annotated[bool, Topic.RUNNING] = False
    """Go on even if the model's answers are constant, its classes seem out of order, or the
    judge fails its check."""
    workers: Annotated[Count | None, Topic.RUNNING] = None
    """How many processes run the attacks. The default is one for each core, up to 8."""
    seed: Annotated[Count, Topic.RUNNING, Role.SETUP] = 0
    """This decides the split, the sample of texts and every random choice."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("attack", "edit", "rewrite", "operation", "protect"):
            self._set(name, tuple(dict.fromkeys(getattr(self, name))))
        if self.attack == _USUAL_ATTACKS:  # Both ways to ask for this are one run.
            self._set("attack", ())
            self._set("in_full", True)
        self._set("family", tuple(family for family in get_args(Family) if family in self.family))
        if "reinforcebug" in self.attack:
            raise InputError(
                "--attack is 'reinforcebug'. Choose reinforcebug-paper for the paper's agent, or "
                "guided for gadfly's own search, which had that name until release 0.3."
            )
        for name in self.attack:
            if name not in get_args(AttackName) and ":" not in name:
                known = ", ".join(get_args(AttackName))
                raise InputError(f"--attack is {name!r}. Choose from {known}, or file.py:function.")
        for spec, flag in self.own_code.items():
            if ":" not in spec:
                raise InputError(f"{flag} is {spec!r}. Give file.py:function.")
        if self.only_class is not None and self.only_class == self.toward:
            raise InputError("--only-class and --toward are the same class. Drop or change one.")
        if self.attack and self.gate_on in ("blind", "labels"):
            raise InputError(f"--gate-on {self.gate_on} needs the default attacks. Drop --attack.")
        self._check_slices()
        self._check_harmful()
        self._check_families()

    def _check_slices(self) -> None:
        for written in self.slice:
            name, _, file = written.partition("=")
            if not name.partition(":")[0].strip() or not file:
                raise InputError(f"--slice is {written!r}. Write NAME=FILE, as in code=code.txt.")
        if len(self.slice_files) < len(self.slice):
            raise InputError("Two slices have the same name. Give each a name of its own.")

    def _check_harmful(self) -> None:
        if self.harmful is None:
            if self.max_false_positives is not None:
                raise InputError("--max-false-positives needs --harmful CLASS. Add it.")
            if self.own_padding:
                raise InputError("--own-padding needs --harmful CLASS. Add it.")
        elif self.only_class not in (None, self.harmful):
            raise InputError("--harmful and --only-class name different classes. Drop one.")
        elif self.toward == self.harmful:
            raise InputError("--harmful and --toward are the same class. Drop or change one.")

    def _check_families(self) -> None:
        if "padding" in self.family and self.harmful is None:
            raise InputError(
                "--family padding needs --harmful CLASS: padding keeps a label only where a text "
                "has the class if any part of it has."
            )
        if "instruction" in self.family and self.harmful is None:
            raise InputError("--family instruction needs --harmful CLASS. Add it.")
        self._check_chat_models()
        if "rewrite" in self.family and not self.rewrite:
            raise InputError("--family rewrite needs --rewrite file.py:function. Add it.")
        asked = (*self.family, *(["paraphrase"] if self.paraphraser else []))
        if self.is_narrow and (
            wrong := [n for n in asked if n not in (*_SMALL_FAMILIES, "rewrite")]
        ):
            other = "--paraphraser" if wrong[0] == "paraphrase" else f"--family {wrong[0]}"
            raise InputError(
                f"--limits {self.limits} allows only the families typo and wording. "
                f"Drop it, or {other}."
            )
        is_chosen = self.operation or self.family not in ((), _SMALL_FAMILIES)
        is_searched = any(name in FAMILY_ATTACKS for name in self.attacks)
        if (self.rewrite and not is_searched) or (
            is_chosen and {*self.attacks} <= {*PUBLISHED_ATTACKS}
        ):
            flag = "--rewrite" if self.rewrite else "--operation" if self.operation else "--family"
            raise InputError(f"None of these attacks uses {flag}. Add --attack guided.")

    def _check_chat_models(self) -> None:
        if "paraphrase" in self.family and not self.paraphraser:
            raise InputError("--family paraphrase needs --paraphraser ADDRESS. Add it.")
        for name in (
            "paraphraser_model",
            "paraphraser_header",
            "judge_model",
            "judge_header",
            "judge_all",
        ):
            if getattr(self, name) and not getattr(self, role := name.partition("_")[0]):
                raise InputError(f"{flag_of(name)} needs --{role} ADDRESS. Add it.")

    @property
    def caught_class(self) -> str | None:
        return self.harmful

    @property
    def attacks(self) -> tuple[str, ...]:
        """The attacks that were named, or else the default ones."""
        return self.attack or _USUAL_ATTACKS

    @property
    def baselines(self) -> tuple[str, ...]:
        """The attacks that take only a sample of the texts, and then those that still stand."""
        return () if self.in_full or self.attack else _USUAL_ATTACKS[1:]

    @property
    def leading_attacks(self) -> tuple[str, ...]:
        return tuple(name for name in self.attacks if name not in self.baselines)

    @property
    def has_limited_attackers(self) -> bool:
        """Whether `blind` and `labels` go first. Attacks that the user names run by themselves."""
        return not self.attack

    @property
    def stops_at_gate(self) -> bool:
        return self.fail_under is not None and self.max_texts is None

    @property
    def spares_remote_texts(self) -> bool:
        """Whether texts that lie far from a flip get short searches. No gate passes on those."""
        gates_worst_case = self.fail_under is not None and self.gate_on in (None, "scores")
        return bool(self.baselines) and not gates_worst_case

    @property
    def slice_files(self) -> dict[str, tuple[str | None, str]]:
        """The class that was stated for each slice, if any, and its file, by the slice's name."""
        files = {}
        for written in self.slice:
            title, _, file = written.partition("=")
            name, _, label = title.partition(":")
            files[name] = label or None, file
        return files

    @property
    def rewords(self) -> bool:
        return bool(self.paraphraser) and PARAPHRASE in (self.family or [PARAPHRASE])

    @property
    def is_narrow(self) -> bool:
        return self.limits in ("strict", "paper")

    @property
    def has_gate(self) -> bool:
        return self.fail_under is not None or self.max_false_positives is not None

    @property
    def names_its_edits(self) -> bool:
        """Whether the user has chosen which edits to try, and so which to leave out."""
        return bool(self.family or self.operation) or self.is_narrow

    @property
    def usual_families(self) -> tuple[Family, ...]:
        """The built-in families that apply to any model."""
        if self.is_narrow:
            return _SMALL_FAMILIES
        padding: tuple[Family, ...] = () if self.harmful is None else ("padding",)
        return ("typo", "obfuscation", "unicode", *padding, "wording")

    def families(self, *, for_chat: bool) -> tuple[Family, ...]:
        can_instruct = for_chat and self.harmful is not None and not self.is_narrow
        instruction: tuple[Family, ...] = ("instruction",) if can_instruct else ()
        return self.family or (*self.usual_families, *instruction)

    @property
    def attacked_class(self) -> str | None:
        return self.only_class if self.harmful is None else self.harmful

    @property
    def own_code(self) -> dict[str, str]:
        """The user's attacks, edits and rewrites, each with its flag."""
        attacks = {name: "--attack" for name in self.attack if ":" in name}
        edits = dict.fromkeys(self.edit, "--edit") | dict.fromkeys(self.rewrite, "--rewrite")
        return attacks | edits

    def confidence_of(self, attack: str) -> float:
        """Return the probability of the wrong class up to which an attack goes on editing."""
        usual = PAPER_CONFIDENCE if attack == "reinforcebug-paper" else 0.0
        return usual if self.confidence is None else self.confidence

    def concerns(self, label: str) -> bool:
        """Say whether texts of this class are attacked. A text without a label may be."""
        return not label or (label != self.toward and self.attacked_class in (None, label))


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    """The settings for training a classifier."""

    arch: Annotated[Architecture, Topic.TRAINING, DAILY] = "linear"
    """The kind of classifier."""
    seed: Annotated[Count, Topic.TRAINING] = 0
    """This decides the validation split, the first weights and the order of the batches."""
    validation_share: Annotated[BelowOne, Topic.TRAINING] = 0.1
    """The share of each class that is held out to measure accuracy and choose the best epoch."""
    epochs: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How often a network goes over the data. Each network has its own default."""
    width: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How many filters or recurrent units a network's layer has. Each has its own default."""
    max_length: Annotated[PositiveCount | None, Topic.TRAINING] = None
    """How many tokens a network reads from the start of a text. For charcnn they are characters."""
    word_breaks: Annotated[bool, Topic.TRAINING] = False
    """Split text in scripts such as Chinese and Devanagari into words. This turns itself on if 5%
    of the texts are in such a script."""

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = [name for name in ("epochs", "width", "max_length") if getattr(self, name)]
        if sizes and self.arch == "linear":
            raise InputError(
                f"{flag_of(sizes[0])} is for the networks. Drop it, or choose another --arch."
            )


@dataclass(frozen=True, kw_only=True)
class HardenSettings(TextSettings):
    """The settings of a hardening. The inherited ones are those of its audits."""

    defence: Annotated[tuple[Defence, ...], Topic.DEFENCES, DAILY] = ()
    """Use this defence, whatever it gains or costs. It may be repeated. With --harmful, the
    detector is always used, and only retrain may be added. Without --harmful, the default is to
    measure the other defences, and keep those that help."""
    max_false_positives: Annotated[Fraction | None, Topic.DEFENCES, DAILY] = None
    """The share of honest texts that the hardened model may block. It needs --harmful. The
    thresholds are set to meet it, so it is no gate. By default it is 1.25 times your model's own
    share, and at least 0.002 above that share."""
    max_texts: Annotated[PositiveCount | None, Topic.EFFORT, DAILY] = 500
    """Attack at most this many texts in each audit."""
    false_alarms: Annotated[Rate, Topic.DEFENCES] = 0.01
    """The share of untouched texts that the guard may wrongly flag as tampered with. It has no
    effect with --harmful."""
    selection_texts: Annotated[PositiveCount, Topic.DEFENCES] = 4000
    """The most held-out honest texts that are used to choose the defences and set their
    thresholds."""
    rounds: Annotated[PositiveCount, Topic.DEFENCES] = 2
    """How many times the retrain defence attacks the model and trains it again."""
    round_texts: Annotated[PositiveCount, Topic.DEFENCES] = 1000
    """How many training texts are attacked in each round of retraining."""

    @classmethod
    def refused(cls) -> dict[str, str]:
        advisers = (
            name for name, setting in declared(cls).items() if setting.topic is Topic.ADVISERS
        )
        return dict.fromkeys(
            advisers, "Audit the hardened folder with a paraphraser or a judge."
        ) | {
            "policy": "A defence is judged by attacks that learn anew.",
            "pair_column": "Pairs of texts can be audited, but not hardened.",
        }

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("defence", tuple(sorted(set(self.defence))))
        if self.harmful is None and "detector" in self.defence:
            raise InputError("--defence detector needs --harmful CLASS. Add it.")
        if self.harmful and (misfits := set(self.defence) - {"detector", "retrain"}):
            raise InputError(
                f"--defence {min(misfits)} is for models without --harmful. With it, the detector "
                "reads disguises instead. Drop --defence."
            )

    @property
    def possible_defences(self) -> tuple[Defence, ...]:
        """The defences that were asked for, or else those that are measured by default.

        Retraining replaces the owner's model, so with --harmful it runs only on request.
        """
        if self.harmful:
            return ("detector", "retrain") if "retrain" in self.defence else ("detector",)
        return self.defence or tuple(name for name in DEFENCES if name != "detector")


@dataclass(frozen=True, kw_only=True)
class RecalibrateSettings(HardenSettings):
    """The settings for setting a hardened folder's thresholds again.

    The harmful class is the folder's. So is the cap on false positives, unless another is given.
    """

    @classmethod
    def refused(cls) -> dict[str, str]:
        reason = "The folder's defences are kept. To change them, harden again."
        return super().refused() | dict.fromkeys(("defence", "rounds", "round_texts"), reason)

    def _check_harmful(self) -> None:
        """Check nothing, since the harmful class is not known until the folder is read."""
