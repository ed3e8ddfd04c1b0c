"""The network that PPO trains: a score for each shortlisted edit, and a value for the text."""

from typing import Any, NamedTuple

import numpy as np

from gadfly.text.attacks.network import Weights, forward, new_network

OPTION_FEATURES = 10
TEXT_FEATURES = 6
_HIDDEN = 32
_SHARPNESS = 4.0


class View(NamedTuple):
    options: Any
    """[shortlist, option features]. The first is the log of the drop's upper bound over cost."""
    text: Any
    """[text features]."""


def new_policy_weights(rng: np.random.Generator) -> Weights:
    actor = new_network("actor", (OPTION_FEATURES + TEXT_FEATURES, _HIDDEN, 1), rng)
    return actor | new_network("critic", (TEXT_FEATURES, _HIDDEN, 1), rng)


def logits_of(weights: Weights, view: View) -> Any:
    """An untrained policy ranks by drop over cost; PPO learns where to depart from that.

    NumPy views may be stacked along a first axis.
    """
    xp = view.options.__array_namespace__()
    text = xp.repeat(view.text[..., None, :], view.options.shape[-2], axis=-2)
    departure = forward(weights, "actor", xp.concat([view.options, text], axis=-1))
    return _SHARPNESS * (view.options[..., 0] + departure[..., 0])


def agent(weights: Weights, view: View) -> tuple[Any, Any]:
    return logits_of(weights, view), forward(weights, "critic", view.text[None])[0, 0]
