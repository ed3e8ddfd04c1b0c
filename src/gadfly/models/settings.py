"""What a user may choose about how a model is called, and how its answers are read."""

from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Annotated, Literal

from gadfly.core.settings import DAILY, Count, Positive, PositiveCount, Role, Settings, Topic
from gadfly.errors import InputError

AnswerKind = Literal[
    "auto", "probabilities", "logits", "log-probabilities", "scores", "labels", "words"
]
ShapeName = Literal[
    "huggingface", "mlflow", "kserve", "kserve-v2", "chat", "moderation", "vllm", "tei"
]


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """How a model's answers are asked for and read."""

    labels: Annotated[tuple[str, ...], Topic.MODEL, DAILY] = ()
    """The classes in the order of the model's answers, as in ham,spam. By default, the labels are
    taken in sorted order."""
    threshold: Annotated[str | None, Topic.MODEL, DAILY] = None
    """The model's decision threshold, as in spam=0.8. The model then decides for that class
    whenever its score reaches the threshold. A value between 0 and 1 is a probability, and any
    other is on the model's own scale. By default, the likeliest class wins."""
    scale: Annotated[str | None, Topic.MODEL] = None
    """The lowest and the highest score that the model can give, as in 0,100. Any threshold is then
    on this scale, and the default threshold is its middle."""
    answers: Annotated[AnswerKind, Topic.MODEL] = "auto"
    """What the model returns. Choose scores for numbers on a scale of its own, and words for
    replies as a chat model writes them."""
    head: Annotated[str | None, Topic.MODEL] = None
    """For a model with several independent outputs, the one that the labels are about. Give its
    name or its number."""
    heads: Annotated[tuple[str, ...], Topic.MODEL] = ()
    """Several of the model's outputs with their thresholds, as in toxic=0.8,threat=0.3. Write all
    for every output. A text is caught if any of them reaches its threshold, which is 0.5 unless
    given."""
    synonym: Annotated[tuple[str, ...], Topic.MODEL] = ()
    """Say which class a word in the model's replies means, as in unsafe=toxic. It may be
    repeated."""
    trust_model: Annotated[bool, Topic.SERVER] = False
    """Allow loading a pickle or joblib file, which can run any code. It also allows a hardened
    folder to run the function, or call the address, that it names."""
    batch_size: Annotated[PositiveCount | None, Topic.SERVER] = None
    """The most texts in one call. The default is 256, or 32 for a transformer or a server."""
    served_model: Annotated[str | None, Topic.SERVER, Role.SETUP] = None
    """The name of the model on the server."""
    prompt: Annotated[Path | None, Topic.SERVER, Role.FILE] = None
    """A file with the prompt for a chat model, in which $text stands for the text. It holds the
    user's message, a JSON list of messages, or a whole request."""
    max_tokens: Annotated[PositiveCount | None, Topic.SERVER, Role.SETUP] = None
    """The longest reply that a chat model may write. By default the server decides."""
    shape: Annotated[ShapeName | None, Topic.SERVER, Role.SETUP] = None
    """The format of the server's requests and replies. It is guessed from the address when left
    out."""
    request: Annotated[str | None, Topic.SERVER, Role.SECRET] = field(default=None, repr=False)
    """The JSON to send to the server. Write "$texts" for a list of texts or "$text" for one, and
    ${VARIABLE} for a key from the environment."""
    reply: Annotated[str | None, Topic.SERVER, Role.SETUP] = None
    """The path to the answers in the server's reply, such as results[*].scores."""
    header: Annotated[tuple[str, ...], Topic.SERVER, Role.SECRET] = field(default=(), repr=False)
    """A header to send, as 'Name: value', where ${VARIABLE} is read from the environment. It may
    be repeated."""
    concurrency: Annotated[PositiveCount, Topic.SERVER] = 4
    """The most requests that are sent at once."""
    rate: Annotated[Positive | None, Topic.SERVER] = None
    """The most requests that are sent in a second."""
    timeout: Annotated[Positive, Topic.SERVER] = 60.0
    """How many seconds to wait for a reply."""
    retries: Annotated[Count, Topic.SERVER] = 5
    """How often a request that fails is tried again."""

    def __post_init__(self) -> None:
        super().__post_init__()
        heads = (head.strip() for given in self.heads for head in given.split(","))
        self._set("heads", tuple(heads))
        if self.heads and (other := self.head or self.threshold):
            flag = "--head" if other is self.head else "--threshold"
            raise InputError(f"--heads names each output with its threshold. Drop {flag}.")
        if wrong := [each for each in self.synonym if not all(each.rpartition("="))]:
            raise InputError(f"--synonym is {wrong[0]!r}. Write WORD=CLASS.")
        labels = tuple(map(str, self.labels))
        if len(labels) == 1:
            labels = tuple(label.strip() for label in labels[0].split(","))
        self._set("labels", labels)
        if len(set(labels)) < len(labels):
            raise InputError("--labels names a class twice. Give each once.")
        if self.scale_ends and self.answers not in ("auto", "scores", "words"):
            raise InputError(
                f"--answers {self.answers} has a scale of its own. Drop it or --scale."
            )

    @property
    def scale_ends(self) -> tuple[float, float] | None:
        if self.scale is None:
            return None
        with suppress(ValueError):
            low, high = map(float, self.scale.split(","))
            if -inf < low < high < inf:
                return low, high
        raise InputError(f"--scale is {self.scale!r}. Write LOW,HIGH, such as 0,100.")

    @property
    def caught_class(self) -> str | None:
        """The class that the user has said the model exists to catch."""
        return None
