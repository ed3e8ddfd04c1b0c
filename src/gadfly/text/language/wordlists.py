"""Closed classes of English words."""

import re

_NEGATION = re.compile(
    r"no|not|nor|never|neither|none|nothing|nobody|nowhere|noone|nope|non|without|cannot"
    r"|hardly|barely|scarcely|rarely|seldom|\w+n['’]t"
    r"|(?:ai|are|ca|could|did|do|does|had|has|have|is|must|need|should|was|were|wo|would)nt"
    r"|(?:could|did|does|should|would)t"
    r"|(?:aren|couldn|didn|doesn|don|hadn|hasn|isn|shouldn|wasn|weren|wouldn)"
)

# Words that can join a phrase without adding a claim, and the parts of speech they may precede.
FILLERS = {
    "really": {"ADJ", "VERB", "ADV"},
    "quite": {"ADJ"},
    "very": {"ADJ"},
    "rather": {"ADJ"},
    "pretty": {"ADJ"},
    "truly": {"ADJ", "VERB"},
    "actually": {"ADJ", "VERB"},
    "also": {"ADJ", "VERB"},
    "just": {"ADJ", "VERB"},
    "simply": {"ADJ", "VERB"},
    "certainly": {"ADJ", "VERB"},
    "indeed": {"ADJ", "VERB"},
    "particular": {"NOUN"},
    "actual": {"NOUN"},
}
# Those that may follow instead.
TRAILING_FILLERS = {"indeed": {"ADJ"}, "itself": {"NOUN"}}

DETERMINERS = frozenset(["the", "this", "that", "these", "those", "a", "an"])
COPULAS = frozenset(
    ["am", "is", "are", "was", "were", "be", "been", "it's", "that's", "i'm", "he's", "she's"]
)
SUBJECTS = frozenset(["i", "we", "you", "he", "she", "it", "they", "who", "which"])


def is_negation(word: str) -> bool:
    return _NEGATION.fullmatch(word.lower()) is not None
