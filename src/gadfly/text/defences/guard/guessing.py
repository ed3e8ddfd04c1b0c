"""Guess what each word that is still unknown stands for, so that the model can use it.

The guard corrects only what it is sure of, and an attacker who searches finds the disguises that it
is not sure of. But an unknown word tells a model nothing, so a wrong guess costs little. Here the
likeliest reading wins, with no benefit of the doubt for names, code or rivals.
"""

import re
from collections.abc import Iterator
from operator import attrgetter

from gadfly.text.defences.guard.channel import Interpretation
from gadfly.text.defences.guard.corrections import Correction, cased_like
from gadfly.text.defences.guard.dictionary import is_letters
from gadfly.text.defences.guard.language_model import LONGEST_WORD, USUAL
from gadfly.text.defences.guard.tokens import GuardTokenizer
from gadfly.text.language.caching import cached_if_short

# A word runs to the next space, without the punctuation at its ends.
_WORD = re.compile(r"""[^\s.,!?:;"'“”‘’)\[\]-](?:\S*[^\s.,!?:;"'“”‘’(\[\]-](?<!\w\)))?""")
_JOINT = re.compile(r"[-_/,;:–—]+|^#|\.\.+")
_AT_A_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]|[AI]$)|(?<=^[AI])(?=[A-Z][a-z])")
_PIECE = re.compile(r"[^\W_]+(?:'\w+)?")
_LEAST_KNOWN_SHARE = 0.4
# These are costs in nats. The last is what it costs to leave the model an unknown word.
_ONE_EDIT, _TEXTING, _A_SPACE, _UNKNOWN = 6.0, 4.0, 4.0, 4.0


class Guesser:
    def __init__(self, tokenizer: GuardTokenizer) -> None:
        self._tokenizer, self._model, self._channel = tokenizer, tokenizer.model, tokenizer.channel
        # In English an ending follows an apostrophe, and elsewhere a short word comes before it.
        endings = "|".join(self._model.dictionary.clitics)
        clitic = rf"(?<=\w)['’](?:{endings})\b" if endings else r"\b\w{1,6}['’](?=\w)"
        self._clitic = re.compile(clitic, re.IGNORECASE)
        self._readings = cached_if_short(self._list_readings)

    def guesses(self, text: str) -> Iterator[Correction]:
        """Yield the guesses in order. A text in another language gets none."""
        found = list(_WORD.finditer(self._clitic.sub(lambda clitic: " " * len(clitic[0]), text)))
        lower = ["", *(self._model.dictionary.lower(match[0]) for match in found), "", ""]
        if sum(map(self._model.knows, lower)) < _LEAST_KNOWN_SHARE * len(found):
            return
        done = 0
        for at, match in enumerate(found):
            if match.start() < done:
                continue
            before, word, after, beyond = lower[at : at + 4]
            is_pair = after and text[match.end() : found[at + 1].start()] == " "
            if is_pair and (words := self._respaced(before, word, after, beyond)):
                done = found[at + 1].end()
            elif words := self._alone(before, match[0], after):
                done = match.end()
            else:
                continue
            written = text[match.start() : done].replace(" ", "")
            yield Correction(match.start(), done, cased_like(written, words), False)

    def _alone(self, before: str, written: str, after: str) -> tuple[str, ...]:
        """Return the likeliest words behind what is written, or none if it is likelier itself."""
        as_written, *others = self._readings(written)
        if not others:
            return ()
        best = max(as_written, *others, key=lambda each: self._in_place(before, each, after))
        return () if best.words == as_written.words else best.words

    def _respaced(self, before: str, left: str, right: str, after: str) -> tuple[str, ...]:
        """Return what two words are if a space between them was added or moved, or else none."""
        others = self._channel.of_pair(left, right)
        if self._model.knows(joined := left + right):
            others.append(Interpretation((joined,), self._model.score(joined) - _A_SPACE, "slip"))
        if not others:
            return ()
        first, second = self._likeliest(left), self._likeliest(right)
        pair = self._model.association(first.words[-1], second.words[0])
        apart = Interpretation(
            first.words + second.words, first.score + second.score + pair, "slip"
        )
        best = max(apart, *others, key=lambda each: self._in_place(before, each, after))
        return () if best is apart else best.words

    def _in_place(self, before: str, reading: Interpretation, after: str) -> float:
        association, (words, score, _) = self._model.association, reading
        return score + association(before, words[0]) + association(words[-1], after)

    def _likeliest(self, written: str) -> Interpretation:
        return max(self._readings(written), key=attrgetter("score"))

    def _list_readings(self, written: str) -> list[Interpretation]:
        """Return every reading of a word. The first is the word as it stands."""
        model, word = self._model, self._model.dictionary.lower(written)
        if len(word) > 2 * LONGEST_WORD or not model.has_letters(word):
            return [Interpretation((word,), USUAL, "slip")]
        if model.knows(word):
            found = [Interpretation((word,), model.score(word), "slip")]
        else:
            found = self._of_letters(written) if is_letters(word) else self._of_symbols(written)
        if meant := model.dictionary.texting.get(word):
            found.append(Interpretation((meant,), model.score(meant) - _TEXTING, "sound"))
        joint = _JOINT if _JOINT.search(written) else _AT_A_CAPITAL
        if (parts := joint.sub(" ", written).split()) not in ([], [written]):
            readings = list(map(self._likeliest, parts))
            words = tuple(word for reading in readings for word in reading.words)
            found.append(Interpretation(words, sum(each.score for each in readings), "slip"))
        return found

    def _of_letters(self, written: str) -> list[Interpretation]:
        model, word = self._model, self._model.dictionary.lower(written)
        found = [Interpretation((word,), model.score(word) - _UNKNOWN, "slip")]
        if word.strip(model.alphabet) or not word.isascii():
            found += self._channel.of_symbols(written)
        if len(word) > 2:
            found += self._channel.of_letters(written)
            found += [
                Interpretation((meant,), model.score(meant) - _ONE_EDIT, "slip")
                for meant in self._channel.one_edit_from(word)
            ]
        return found

    def _of_symbols(self, written: str) -> list[Interpretation]:
        is_punctuated = "_" not in written and written[0] != "#"
        pieces = tuple(_PIECE.findall(written.lower())) if is_punctuated else ()
        score = self._tokenizer.score_of_parts(written)
        as_written = Interpretation(pieces or (written,), score, "slip")
        return [as_written, *self._channel.of_symbols(written)]
