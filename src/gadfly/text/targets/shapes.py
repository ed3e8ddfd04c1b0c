"""What to send to an HTTP model, and where its answers stand in the reply."""

import json
from dataclasses import dataclass
from typing import Any

import jmespath
import numpy as np
from jmespath.exceptions import JMESPathError

from gadfly.errors import InputError
from gadfly.text.settings import ModelSettings

_KNOWN = {
    "huggingface": ('{"inputs": "$text", "parameters": {"top_k": 1000}}', "@"),
    "mlflow": ('{"inputs": "$texts"}', "predictions"),
    "kserve": ('{"instances": "$texts"}', "predictions"),
    "kserve-v2": (
        '{"inputs": [{"name": "input-0", "shape": ["$count"], "datatype": "BYTES", '
        '"data": "$texts"}]}',
        "outputs[0].data",
    ),
}
_BY_PATH_ENDING = {"/invocations": "mlflow", ":predict": "kserve", "/infer": "kserve-v2"}
_HUGGING_FACE_HOSTS = (".huggingface.co", ".huggingface.cloud")


@dataclass(frozen=True)
class Shape:
    request: str
    """JSON, in which the value "$texts" stands for a list of texts, or "$text" for one."""
    reply: str
    """A JMESPath expression."""

    def __post_init__(self) -> None:
        try:
            json.loads(self.request)
        except ValueError as error:
            raise InputError(f"--request is not JSON ({error}).") from None
        if self.takes_one_text and '"$text"' not in self.request:
            raise InputError(
                '--request has no place for the texts. Write "$texts" or "$text" as a value, '
                "and keep the shell from expanding it with single quotes."
            )
        try:
            jmespath.compile(self.reply)
        except JMESPathError:
            raise InputError(f"--reply {self.reply!r} is not a path such as a.b[0].") from None

    @property
    def takes_one_text(self) -> bool:
        return '"$texts"' not in self.request

    def body(self, texts: list[str]) -> Any:
        values = {"$texts": texts, "$text": texts[0], "$count": len(texts)}

        def filled(part: Any) -> Any:
            if isinstance(part, dict):
                return {key: filled(value) for key, value in part.items()}
            if isinstance(part, list):
                return [filled(value) for value in part]
            return values.get(part, part)

        return filled(json.loads(self.request))

    def answers(self, reply: Any, count: int) -> list[Any] | None:
        """An answer for each text; None if the reply holds no such thing."""
        found = jmespath.search(self.reply, reply)
        if isinstance(found, dict) and len(found) == 1:  # A wrapper, such as {"scores": ...}.
            [inner] = found.values()
            found = inner if isinstance(inner, list | dict) or self.takes_one_text else found
        if found is None or found == []:
            return None
        if self.takes_one_text:
            return found if isinstance(found, list) and len(found) == 1 else [found]
        if not isinstance(found, list) or len(found) % count:
            return None
        # Tensors come flattened.
        return found if len(found) == count else np.reshape(found, (count, -1)).tolist()


def choose_shape(host: str, path: str, settings: ModelSettings) -> Shape:
    guesses = [name for ending, name in _BY_PATH_ENDING.items() if path.endswith(ending)]
    guesses += ["huggingface"] * host.endswith(_HUGGING_FACE_HOSTS)
    name = settings.shape or (guesses[0] if guesses else None)
    if name is None and settings.request is None:
        raise InputError(
            f"Say how to call this address: --shape {'|'.join(_KNOWN)}, "
            """or --request '{"texts": "$texts"}' with --reply PATH."""
        )
    request, reply = _KNOWN[name] if name else ("", "@")
    return Shape(settings.request or request, settings.reply or reply)
