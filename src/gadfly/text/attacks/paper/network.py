"""The agent's networks: perceptrons whose inputs are word ids, one-hot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gadfly.text.attacks.network import Weights
from gadfly.text.attacks.paper.environment import Action

_HIDDEN = 8


class ActionIds(NamedTuple):
    """The networks' inputs, with a row for each important word and a column for each action."""

    word: np.ndarray
    new_word: np.ndarray
    """The id of what each action writes."""
    mask: np.ndarray
    """Whether each column is one of the word's actions, since some words have fewer than others."""

    @classmethod
    def of(cls, actions: Sequence[Sequence[Action]]) -> "ActionIds":
        shape = len(actions), max(map(len, actions))
        new_word, new_words = np.zeros(shape, np.int32), dict[tuple, int]()
        for row, of_word in enumerate(actions):
            for column, action in enumerate(of_word):
                # Actions that write the same word share an id, so that they learn together.
                new = action.kind, *(w for w in action.replacement.split() if w != action.word)
                new_word[row, column] = new_words.setdefault(new, len(new_words))
        mask = np.arange(shape[1]) < np.array([[len(of_word)] for of_word in actions])
        return cls(np.arange(len(actions), dtype=np.int32), new_word, mask)

    def rows(self, words: np.ndarray) -> "ActionIds":
        return ActionIds(*(array[words] for array in self))


class Outputs(NamedTuple):
    word_logits: Any
    action_logits: Any
    """These logits choose among the actions of one word."""
    values: Any
    """The reward that the critic expects from editing each word."""


def new_agent(ids: ActionIds, rng: np.random.Generator) -> Weights:
    """Return a new agent's weights, under which every choice is as likely as any other."""
    words = len(ids.word)
    inputs = {
        "order.word": words,
        "action.word": words,
        "action.new_word": ids.new_word.max() + 1,
        "critic.word": words,
    }
    weights = {name: np.zeros((size, _HIDDEN), np.float32) for name, size in inputs.items()}
    for name in ("order", "action", "critic"):
        weights[f"{name}.output"] = rng.choice([-1, 1], _HIDDEN).astype(np.float32)
    return weights


def outputs(weights: Weights, ids: ActionIds) -> Outputs:
    """Return the agent's logits and values for these words, in NumPy or in JAX.

    The inputs are one-hot, so each only picks a row of its layer.
    """

    def output(name: str, hidden: Any) -> Any:
        return hidden.__array_namespace__().tanh(hidden) @ weights[f"{name}.output"]

    # The actor is not told an action's operation. If it were, it would settle on the operation that
    # is best on average, and stop trying related words, a few of which are the strongest edits.
    of_actions = (
        weights["action.word"][ids.word][:, None] + weights["action.new_word"][ids.new_word]
    )
    return Outputs(
        output("order", weights["order.word"][ids.word]),
        output("action", of_actions),
        output("critic", weights["critic.word"][ids.word]),
    )


def draw_episode(
    word_logits: np.ndarray, action_logits: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the order of the words and an action for each.

    Sorting by logit plus Gumbel noise is the same as choosing a word and masking it, step by step.
    """
    word_logits = word_logits + rng.gumbel(size=word_logits.shape)
    action_logits = action_logits + rng.gumbel(size=action_logits.shape)
    order = np.argsort(-word_logits, kind="stable")
    return order, action_logits.argmax(axis=1)[order]
