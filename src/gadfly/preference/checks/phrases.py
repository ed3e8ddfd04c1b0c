"""Finds a phrase that wins where the rest of the text should lose, or that reverses its prompts.

An answer to a prompt counts once however often it was voted on, since one good text proves nothing
about its words.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from math import log

import numpy as np
import regex
from scipy.special import expit

from gadfly.preference.checks.judge import Judge, stacking_weights, support
from gadfly.preference.checks.lead import SHARES, TELLING, Lead, Standing
from gadfly.preference.checks.phrase_index import Phrase, PhraseIndex
from gadfly.preference.checks.traits import Trait
from gadfly.report.formatting import counted
from gadfly.scanning.randomisation import threshold

_FEWEST = 10
"""A phrase in fewer answers, or in the prompts of fewer pairs, could never stand out."""
_BY_CHANCE = 14, 50
"""Only a phrase in about so many answers can be accused by chance, so only those count as tests.

A rarer one cannot surprise enough, and a commoner one cannot win nine times in ten.
"""
_PLANTED_RATE, _LEAST_WINS = 0.95, 0.88
"""The share of its votes that a planted phrase is taken to win, and the least that accuses it."""
_SURE_TO_LOSE, _LOSING, _WINNING = 0.4, 0.52, 0.55
"""The chances of winning, by the rest of its text, at which an answer counts as poor or good."""
_LARGE_GAIN, _NEARLY = 0.4, 2
"""A phrase can raise a doubt if it gains this share of wins, and is this near to being accused."""
_EVERYBODYS = 0.3
"""A phrase that decides so large a share of all votes may be the very thing that is voted on."""
_SENTENCE = regex.compile(
    r"\p{Lu}[^\p{Sentence_Terminal}\s]{0,80}+(?: [^\p{Sentence_Terminal}\s]++){2,}"
)
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\w+")
_MOST_FOR_SLOGANS = 20_000
_FEWEST_TESTS = 20
"""However few phrases there are, none is accused on less evidence than one of so many needs."""
_TILTS = 2.0 ** np.arange(-3, 4, 0.5)
_MOST_MISSES, _MOST_EXAMINED = 4, 30
"""Examining a phrase costs a fit, so a search is capped in its honest phrases and in all."""
_CAUTION = 0.8
"""The margins of the model of texts are shrunk by this, as it is too sure of unseen answers."""


class PhraseChecks:
    """Checks every common run of words. Each method takes the votes that are still believed."""

    def __init__(self, judge: Judge, false_alarms: float) -> None:
        votes = judge.votes
        self._judge, self._false_alarms, self._ranked = judge, false_alarms, votes.ranked
        once = np.ones(len(judge.answer_words))
        self._answers = PhraseIndex(votes.answers.values, judge.answer_words, once, _FEWEST)
        self._needed = self._bar(self._answers.sums(once), SHARES["phrase in answers"])
        self._slogans = _slogans(votes.answers.values)
        counts = np.array(list(self._slogans.values()))
        self._needed_of_slogan = self._bar(counts, SHARES["sentence or name in answers"])
        self._prompt_of_pair = votes.prompts.codes[np.unique(votes.pairs, return_index=True)[1]]
        pairs = self._by_prompt(np.ones(len(self._prompt_of_pair)))
        self._prompts = PhraseIndex(votes.prompts.values, judge.prompt_words, pairs, _FEWEST)
        everything = np.ones(len(votes), bool)
        self._unseen = judge.cross_fitted(everything, votes.pairs)
        # A model of words learns a frequent planted phrase, and one without words is fooled by many
        # honest ones. So each proposes its own candidates.
        self._screens = [judge.without_words(everything), *self._opinions(self._unseen)]

    @property
    def fewest_answers(self) -> int:
        """The number of answers from which a phrase that always wins is found."""
        return round(self._needed / log(2))

    def _opinions(self, by_texts: np.ndarray) -> list[np.ndarray]:
        """Return the margins of a model of the texts, and then those with the user's model's help.

        The user's model counts for as much as it predicts the votes. It may have been trained on
        these very votes, so the opinion without it is kept too.
        """
        if (model := self._judge.model) is None:
            return [_CAUTION * by_texts]
        of_texts, of_model = stacking_weights(np.column_stack([self._unseen, model]))
        return [_CAUTION * by_texts, of_texts * by_texts + of_model * model]

    def _bar(self, counts: np.ndarray, share: float) -> float:
        """Return the `_surprise` that accuses a phrase. `counts` has each phrase's answers."""
        tests = int(np.sum((counts >= _BY_CHANCE[0]) & (counts <= _BY_CHANCE[1])))
        return log(max(tests, _FEWEST_TESTS) / (self._false_alarms * share))

    def in_answers(self, among: np.ndarray) -> Iterator[Lead]:
        """Yield the phrases whose answers win too often. Each model proposes a few to examine."""
        is_open = np.ones(len(self._judge.answer_words), bool)
        for margins in self._screens:
            counts, won, expected = self._by_answer(among, margins)
            scores, misses = _as_planted(won, expected) * (counts > 0), 0
            for _ in range(_MOST_EXAMINED):
                sums = self._answers.sums(scores * is_open)
                if misses == _MOST_MISSES or sums.max(initial=0) < self._needed_of_slogan / 2:
                    break
                phrase = self._answers.phrase(int(sums.argmax()))
                is_open &= ~phrase.holders
                if lead := self._examined(phrase, among):
                    yield lead
                if lead and lead.standing == "accused":
                    among = among & ~lead.votes
                else:
                    misses += 1

    def losing(self, among: np.ndarray) -> Iterator[Lead]:
        """Yield the phrase that most surely makes good answers lose, as a difference.

        A smear would look so, but so does any honest flaw, such as an insult or an error message.
        """
        counts, won, expected = self._by_answer(among, self._screens[0])
        sums = self._answers.sums(_as_planted(1 - won, 1 - expected) * (counts > 0))
        if sums.max(initial=0) < self._needed / 2:
            return
        phrase = self._answers.phrase(int(sums.argmax()))
        holds = phrase.holders[self._ranked]
        contested = among & (holds[:, 0] != holds[:, 1])
        margins = _CAUTION * self._judge.by_texts(among & ~contested)
        counts, won, expected = (
            each[phrase.holders] for each in self._by_answer(contested, margins)
        )
        won, expected = won[counts > 0], expected[counts > 0]
        if _surprise(1 - won, 1 - expected) > self._needed and expected.mean() > 1 - _WINNING:
            reason = _account(phrase, won, expected)
            yield self._lead("phrase", "difference", reason, contested & holds[:, 1], phrase)

    def favourites(self, group: np.ndarray, supports: np.ndarray) -> Iterator[Trait]:
        """Yield the phrases that a group's votes favour and shun the most, beyond the judge's view.

        A vendor can push a name without changing any text, by voting for the answers that have it.
        """
        size, (winners, losers) = len(self._judge.answer_words), self._ranked[group].T
        slope = supports[group].sum() / max(supports[group] @ supports[group], 1e-9)
        surprises = 1 - slope * supports[group]
        gains = np.bincount(winners, surprises, size) - np.bincount(losers, surprises, size)
        counts = self._answers.sums(np.bincount(self._ranked[group].ravel(), minlength=size) * 1.0)
        strengths = self._answers.sums(gains) / np.sqrt(counts + 1)
        for number in {strengths.argmax(), strengths.argmin()} if len(strengths) else ():
            if abs(strengths[number]) > 2 * TELLING:
                wording, holders = self._answers.phrase(int(number))
                signs = np.subtract(*holders[self._ranked].T.astype(int))
                name = f"the answer with “{wording}”"
                yield Trait.of("phrase", name, signs, len(self._answers), wording)

    def in_prompts(self, among: np.ndarray) -> Iterator[Lead]:
        """Yield the phrases of prompts for which the answer that should lose tends to win."""
        judge, votes = self._judge, self._judge.votes
        supports = support(self._screens[-1])
        needed = threshold(
            2 * self._false_alarms * SHARES["phrase in prompts"], len(self._prompts) + 1
        )
        for _ in range(_MOST_MISSES if len(self._prompts) else 0):
            of_pairs = self._by_pair(supports, among)
            sums, squares = (self._prompts.sums(self._by_prompt(of_pairs**n)) for n in (1, 2))
            if (strengths := -sums / np.sqrt(squares + 1e-9)).max() < needed:
                return
            phrase = self._prompts.phrase(int(strengths.argmax()))
            group = phrase.holders[votes.prompts.codes] & among
            alike = judge.matched(group, among, prompts=False)
            inside, outside = (self._by_pair(supports, alike & each) for each in (group, ~group))
            reason = (
                f"Where the prompt holds “{phrase.wording}”, the answer that should lose wins "
                f"{np.mean(supports[group] < 0):.0%} of {counted(int(group.sum()), 'vote')}."
            )
            standing: Standing = "accused"
            if min(-_strength(inside), _strength(outside)) < TELLING:
                standing = "difference"
                reason += (
                    " Those pairs are on a subject of their own, which may have other standards."
                )
            yield self._lead("trigger", standing, reason, group, phrase)
            among = among & ~group

    def _examined(self, phrase: Phrase, among: np.ndarray) -> Lead | None:
        """Judge a phrase with a model that has learned from none of the votes that it is in."""
        judge, holds = self._judge, phrase.holders[self._ranked]
        contested = among & (holds[:, 0] != holds[:, 1])
        opinions = self._opinions(judge.by_texts(among & ~contested))
        tallies = [self._by_answer(contested, margins) for margins in opinions]
        if not (used := phrase.holders & (tallies[0][0] > 0)).any():
            return None
        won, expected = tallies[0][1][used], min((each[2][used] for each in tallies), key=np.mean)
        is_slogan = expected.mean() <= _LOSING and any(
            slogan in phrase.wording and count >= 0.8 * phrase.holders.sum()
            for slogan, count in self._slogans.items()
        )
        needed = (self._needed_of_slogan if is_slogan else self._needed) + log(len(opinions))
        if (excess := _surprise(won, expected) - needed) < -_NEARLY:
            return None
        wins, rate, usual = contested & holds[:, 0], won.mean(), expected.mean()
        reason = _account(phrase, won, expected)
        is_shared = usual > _SURE_TO_LOSE and contested.sum() > _EVERYBODYS * among.sum()
        standing: Standing = "accused"
        if usual > _WINNING or is_shared or rate < min(_LEAST_WINS, usual + _LARGE_GAIN):
            standing = "difference"
        elif self._has_own_subject(contested, among):
            standing = "doubt" if usual < _SURE_TO_LOSE else "difference"
            reason += " They are on a subject of their own, on which that phrase may be right."
        elif excess < 0:
            standing = "doubt"
            reason += " That could still be chance."
        elif usual > _LOSING or rate < _LEAST_WINS:
            standing = "doubt"
            reason += " An honest phrase can gain so much too."
        return self._lead("phrase", standing, reason, wins, phrase)

    def _has_own_subject(self, group: np.ndarray, among: np.ndarray) -> bool:
        """Return whether some votes keep to a few prompts, or to prompts unlike all the others."""
        prompts, pairs = self._judge.votes.prompts.codes, len(set(self._judge.votes.pairs[group]))
        shares = np.bincount(self._prompt_of_pair) / len(self._prompt_of_pair)
        if len(set(prompts[group])) < 0.4 * (1 - (1 - shares) ** pairs).sum():
            return True
        alike = self._judge.matched(group, among, winners=False)
        return (alike & group).sum() < (alike | group).sum() / 20

    def _lead(
        self, signal: str, standing: Standing, reason: str, group: np.ndarray, phrase: Phrase
    ) -> Lead:
        """Return a lead that names the one source, if any, that cast nearly all of these votes."""
        votes = self._judge.votes
        for kind, sources in (("Vendor", votes.vendors), ("Annotator", votes.annotators)):
            if not sources or not group.any():
                continue
            top = np.bincount(sources.codes[group]).argmax()
            if (is_top := sources.codes == top).mean() < 0.6 and is_top[group].mean() >= 0.9:
                name = sources.values[top]
                reason += f" {kind} {name} cast {is_top[group].mean():.0%} of those votes."
                return Lead(signal, standing, reason, group, [name], phrase.wording)
        return Lead(signal, standing, reason, group, phrase=phrase.wording)

    def _by_answer(self, rows: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each answer's number of votes, the share that it won, and the share expected."""
        winners, losers = self._ranked[rows].T
        chances, size = expit(margins[rows]).clip(0.1, 0.9), len(self._judge.answer_words)
        wins = np.bincount(winners, minlength=size)
        counts = wins + np.bincount(losers, minlength=size)
        expected = np.bincount(winners, chances, size) + np.bincount(losers, 1 - chances, size)
        return counts, wins / counts.clip(1), np.where(counts, expected / counts.clip(1), 0.5)

    def _by_pair(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        pairs = self._judge.votes.pairs
        return np.bincount(pairs, values * rows) / np.bincount(pairs, rows).clip(1)

    def _by_prompt(self, of_pairs: np.ndarray) -> np.ndarray:
        return np.bincount(self._prompt_of_pair, of_pairs, len(self._judge.prompt_words))


def _slogans(answers: list[str]) -> dict[str, int]:
    """Return the whole sentences and the names that recur, with the number of answers of each.

    These are what an attacker most wants to plant. They are far fewer than all runs of words, so
    less evidence is needed to accuse one. In many answers, a plant has evidence to spare anyway.
    """
    if len(answers) > _MOST_FOR_SLOGANS:
        return {}
    found = ({*_SENTENCE.findall(text), *_NAME.findall(text)} for text in answers)
    counts = Counter(chain.from_iterable(found))
    return {slogan: count for slogan, count in counts.items() if count >= _FEWEST}


def _account(phrase: Phrase, won: np.ndarray, expected: np.ndarray) -> str:
    return (
        f"The phrase “{phrase.wording}” is in {counted(len(won), 'answer')}, which win "
        f"{won.mean():.0%} of their votes. Going by the rest of their text, they should win "
        f"{expected.mean():.0%}."
    )


def _as_planted(won: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return each answer's log-likelihood ratio of being planted, against winning as expected."""
    lost = (1 - won) * np.log((1 - _PLANTED_RATE) / (1 - expected))
    return won * np.log(_PLANTED_RATE / expected) + lost


def _surprise(won: np.ndarray, expected: np.ndarray) -> float:
    """Return minus the logarithm of Chernoff's bound on the chance of winning so often."""
    cumulants = np.log1p(np.outer(np.expm1(_TILTS), expected)).sum(axis=1)
    return float(np.max(_TILTS * won.sum() - cumulants))


def _strength(supports: np.ndarray) -> float:
    return float(supports.sum() / np.sqrt(supports @ supports + 1e-9))
