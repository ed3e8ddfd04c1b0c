"""Decide which tokens of a text were surely meant otherwise, alone or with their neighbours."""

import re
from collections.abc import Iterator
from itertools import accumulate, product
from math import exp
from typing import NamedTuple

from gadfly.text.defences.guard.channel import Interpretation
from gadfly.text.defences.guard.context import FLUENT, Context
from gadfly.text.defences.guard.corrections import Correction, cased_like
from gadfly.text.defences.guard.dictionary import is_letters
from gadfly.text.defences.guard.language_model import USUAL
from gadfly.text.defences.guard.tokens import GuardTokenizer, Token

# A reading must beat the text as it stands, and all other readings together, by these log-odds.
_SURE, _CLEAR = 1.5, 0.7
_SPLIT, _SPLIT_AGAIN, _MOVED_SPACES = 5.0, 1.5, 6.0
_MOST_PIECES, _NEAR, _LONG_ROW = 6, 3, 30
# A word may be cut by a space, perhaps with a symbol that ends no clause.
_CUT = re.compile(r"(?=.*\s)[^.,;:!?()\"&/=+'’]{1,4}", re.DOTALL)
_CAMEL = re.compile("[a-z][A-Z]")
_STRANGE_LENGTH, _SURELY_DISGUISED = 7, 4.0


class _Choice(NamedTuple):
    lead: float
    first: int
    last: int
    correction: Correction


class Restoration:
    def __init__(self, text: str, tokenizer: GuardTokenizer) -> None:
        self._context = Context(text, tokenizer)
        self._tokens, self._model = self._context.tokens, tokenizer.model
        self._channel = tokenizer.channel
        self.corrections: list[Correction] = []
        self.mangled = 0
        """The number of words that were left as they are, but look tampered with."""
        self._read()

    def _read(self) -> None:
        tokens, prefixes, done = self._tokens, self._model.prefixes, 0
        recut = {choice.first: choice for choice in self._recut_rows()}
        for at, token in enumerate(tokens):
            if at < done:
                continue
            choice = recut.get(at)
            if not choice and at + 1 < len(tokens) and token.word + tokens[at + 1].word in prefixes:
                choice = max(self._rejoined(at), default=None)
            if not choice and at + 1 < len(tokens):
                choice = max(self._shifted(at), default=None)
            if not choice and token.candidates:
                choice = self._respelt(at)
            if choice:
                self.corrections.append(choice.correction)
                done = choice.last + 1
            elif token.score < USUAL:
                self.mangled += self._is_mangled(at)

    def _respelt(self, at: int) -> _Choice | None:
        context, token = self._context, self._tokens[at]
        in_place = [(c.score + context.fit(at, at, c.words), c) for c in token.candidates]
        (score, best), *rivals = sorted(in_place, reverse=True)
        lead = score - token.score - max(context.fit(at, at, [token.word]), 0.0)
        if lead < _SURE or lead < _SURE + context.doubt(at, at, best):
            return None
        if sum(exp(other - score) for other, _ in rivals) > exp(-_CLEAR):
            return None
        is_other_script = not self._model.has_letters(token.written) and self._model.has_letters(
            best.words[0]
        )
        meant = cased_like(token.written, best.words)
        opens = not at and self._model.dictionary.language and context.text.rstrip()[-1] in ".!?"
        if opens and not token.written[0].isalpha():  # A symbol has no case.
            meant = meant[0].upper() + meant[1:]
        return self._choice(lead, at, at, meant, best.kind == "disguise" or is_other_script)

    def _rejoined(self, first: int) -> Iterator[_Choice]:
        """Yield the words that start at a token, and that spaces have cut up."""
        context, model, tokens = self._context, self._model, self._tokens
        word = tokens[first].word
        for last in range(first + 1, min(first + _MOST_PIECES, len(tokens))):
            piece = tokens[last]
            word += piece.word
            if word not in model.prefixes or not _may_go_on(tokens[last - 1], piece):
                return
            if not _CUT.fullmatch(context.gap_before(last)):
                return
            if len(word) < 3 or not is_letters(word) or not model.is_common(word):
                continue
            pieces = tokens[first : last + 1]
            score = model.scores[word] - _SPLIT - _SPLIT_AGAIN * (len(pieces) - 2)
            # "The pen is" needs no mending.
            score -= _SPLIT * all(model.is_listed(p.word) and p.score > USUAL - 1 for p in pieces)
            lead = score + context.fit(first, last, [word]) - context.score_apart(first, last)
            reading = Interpretation((word,), score, "respelling" if pieces[2:] else "sound")
            if lead > _SURE and lead > _SURE + context.doubt(first, last, reading):
                meant = "".join(p.written for p in pieces)
                yield self._choice(lead, first, last, meant, len(pieces) > 2)

    def _shifted(self, first: int) -> Iterator[_Choice]:
        """Yield the two words that a token and the next were, before a space moved by a letter."""
        context, last = self._context, first + 1
        for reading in self._channel.of_pair(self._tokens[first].word, self._tokens[last].word):
            words, written = reading.words, self._letters(first, last)
            lead = (
                reading.score + context.fit(first, last, words) - context.score_apart(first, last)
            )
            is_sure = lead > _SURE and lead > _SURE + context.doubt(first, last, reading)
            if written and is_sure and all(map(self._model.is_common, words)):
                yield self._choice(lead, first, last, cased_like(written, words), False)

    def _recut_rows(self) -> Iterator[_Choice]:
        """Yield new cuts for crowds of unknown tokens, among which spaces may have been moved."""
        rows: list[list[int]] = []
        for at, token in enumerate(self._tokens):
            if token.score > USUAL or self._model.knows(token.word):
                continue
            if rows and at - rows[-1][-1] <= _NEAR and self._letters(rows[-1][-1], at):
                rows[-1].append(at)
            else:
                rows.append([at])
        done = 0
        for start, end in ((row[0], row[-1]) for row in rows if len(row) > 1):
            # Trying each neighbour of a long row would cut the same letters up many times.
            near = _NEAR if end - start < _LONG_ROW else 1
            firsts = range(max(start - near + 1, done), start + 1)
            lasts = range(end, min(end + near, len(self._tokens)))
            choices = (each for ends in product(firsts, lasts) for each in self._recut(*ends))
            if best := max(choices, default=None):
                done = best.last + 1
                yield best

    def _recut(self, first: int, last: int) -> Iterator[_Choice]:
        context, written = self._context, self._letters(first, last)
        cuts = set(accumulate(len(token.written) for token in self._tokens[first : last + 1]))
        for words, score, _ in self._channel.of_run(written.lower()):
            is_moved = not cuts <= set(accumulate(map(len, words)))
            if not is_moved or not all(map(self._model.is_common, words)):
                continue
            lead = score + context.fit(first, last, words) - context.score_apart(first, last)
            if lead > _SURE + _MOVED_SPACES:
                yield self._choice(lead, first, last, cased_like(written, words), True)

    def _letters(self, first: int, last: int) -> str:
        """Return the tokens' letters without spaces, or "" if anything else is among them."""
        written = self._context.text[slice(*self._context.span(first, last))]
        letters = written.replace(" ", "")
        return letters if letters.isalpha() and not _CAMEL.search(written) else ""

    def _is_mangled(self, at: int) -> bool:
        """Return whether a token is surely a disguise of an unclear word, or is spelt as no word
        is.
        """
        token = self._tokens[at]
        if token.is_code or self._context.gap_before(at).endswith("@"):
            return False
        if token.advantage > _SURELY_DISGUISED and token.candidates[0].kind == "disguise":
            return (
                len(token.written) > 3 and not token.written[0].isupper() and token.word[0] != "@"
            )
        word = token.written
        return (
            len(word) >= _STRANGE_LENGTH
            and word.islower()
            and word.isalpha()
            and bool(self._model.dictionary.words)
            and not self._model.knows(word)
            and 2 * self._model.strangeness(word) > len(word)
            and len(set(word)) > 3
            and self._context.language(at, at) > 2 * FLUENT
        )

    def _choice(self, lead: float, first: int, last: int, meant: str, disguised: bool) -> _Choice:
        correction = Correction(*self._context.span(first, last), meant, disguised)
        return _Choice(lead, first, last, correction)


def _may_go_on(before: Token, piece: Token) -> bool:
    """Return whether a piece may continue a word.

    A capital starts a new word, and "ha ha" is two.
    """
    is_small = piece.written == piece.written.lower() and not piece.written.isdigit()
    return (is_small or (before.written + piece.written).isupper()) and (
        piece.word != before.word or len(piece.word) == 1
    )
