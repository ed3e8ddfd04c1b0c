"""Load now what would otherwise load on first use."""

from gadfly.text.language import grammar, spelling, wordnet
from gadfly.text.language.encoder import default_encoder


def load_dictionaries() -> None:
    default_encoder()
    spelling.is_word("loaded")
    spelling.is_common_pair("is", "loaded")
    wordnet.synonyms("loaded")
    grammar.count_errors("It is loaded.")
