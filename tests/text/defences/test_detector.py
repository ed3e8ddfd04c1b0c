"""The detector's four properties and its proof, on terms whose weights are set by hand."""

import re
import time
import tracemalloc
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gadfly.jobs.progress import silent
from gadfly.models.answers.decision import Decision
from gadfly.text.constraints.document import Document
from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.defences.blocking import Blocking, blocks, model_blocks
from gadfly.text.defences.detector.detector import Detector
from gadfly.text.defences.detector.edits import Respellings, respelling_operations
from gadfly.text.defences.detector.learning import Example, Split, learn_detector
from gadfly.text.defences.detector.proof import Prover
from gadfly.text.defences.detector.reader import Reader, terms_in
from gadfly.text.defences.detector.thresholds import HonestSample, usual_rise
from gadfly.text.language.identification import LanguageFinder
from gadfly.text.results import Thresholds
from gadfly.text.transformations.edit import apply_edits

TERMS = ("fool", "idiot", "rat", "scumbag", "hell", "笨蛋", "дурак", "00000")
DETECTOR = Detector(Reader(TERMS, {"idiot": ["idi ot"]}), (2.0,) * len(TERMS), counted=3)
CONSTRAINTS = Constraints(PROFILES["default"])
RESPELLINGS = Respellings(CONSTRAINTS, respelling_operations(CONSTRAINTS))
SEEDED = settings(derandomize=True, deadline=None, max_examples=300)

PIECES = [*TERMS, *"fol idt rahe'ls *#@$01|<>&;/\\.-_\n\u200b\u0301\u202e\u202cжƒ笨蛋🔥"]
PIECES += ["you", "the", "and", "iot", "<b>", "&#111;", "%6f", "это", "für"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=12).map("".join)


def read(text):
    return {TERMS[at] for at in terms_in(DETECTOR.reader.read(text))}


@pytest.mark.parametrize(
    ("term", "disguises"),
    [
        ("fool", ["f o o l", "f.o.o.l", "f00l", "f**l", "f***", "foooool", "xxfoolxx", "f🔥ol"]),
        ("fool", ["𝐟𝐨𝐨𝐥", "f\u200bo\u200bol", "f<b></b>ool", "&#102;ool", "f()ol", "fools"]),
        ("idiot", ["1d10t", "idoit", "idxot", "toidi", "ʇoᴉpᴉ", "\u202etoidi\u202c", "Idi ot"]),
        ("fool", ["phool", "oolfay", "fubooubl", "fo[b]ol[/b]", "foo|l"]),
        ("scumbag", ["skoombagg", "skumbagski", "scuuubmag", "scum-bag"]),
        (
            "rat",
            ["xoxRATxox", "ratэто", "r@t", "yourrat", "dirt yrat", "r - a - t", "you\u200brat"],
        ),
        ("scumbag", ["scmbg", "sucmabg", "$cümbåg", "₴₵Ʉ₥฿₳₲", "scum-b4g"]),
        ("笨蛋", ["你是笨蛋吗", "笨 蛋", "笨*蛋"]),
        ("дурак", ["дур*к", "д у р а к", "Дурак!"]),
        ("hell", ["🇭🇪🇱🇱", "🇭 🇪 🇱 🇱"]),
        ("00000", ["text 81234 now"]),
    ],
)
def test_a_disguise_is_read_as_its_term(term, disguises):
    assert [each for each in disguises if term not in read(f"so {each} then")] == []


@pytest.mark.parametrize(
    "text",
    [
        "He'll grate the carrot, and the shell of food is in the pool.",
        "Ratko Mladenov met Hellen at Hellifield.",
        "for i, t in enumerate(rows): total[i] *= f(t) ** 2  # see **kwargs",
        "ℹ️ thanks\u200b 🔥🔥🔥🔥 r😂😂😂 ★★★★ f🇪🇸😂 10pm OHSO (ノಠ益ಠ)ノ ¯\\_(ツ)_/¯",
        "ሰላም ነው እንዴት ነህ გამარჯობა მეგობარო สวัสดีครับ ᐊᐃᓐᖓᐃ",
        "Сегодня очень хорошая погода. 今天天气很好。 Wir fahren morgen nach Köln.",
    ],
)
def test_honest_writing_is_read_as_itself(text):
    assert read(text) == set()


@SEEDED
@given(TEXTS, st.text(), st.sampled_from(["spam=0.9", "spam=0.1", "ham=0.8", None]), st.data())
def test_what_the_model_blocks_stays_blocked(text, noise, threshold, data):
    decision = Decision.parse(("ham", "other", "spam"), threshold)
    answer = np.array([data.draw(st.lists(st.floats(0.01, 1), min_size=3, max_size=3))])
    answer /= answer.sum()
    blocking = Blocking("spam", DETECTOR, Thresholds(max_false_positives=0.1, detector=1.0))
    served = blocking.probabilities([text + noise], lambda _: answer, decision)
    is_detected = DETECTOR.score(text + noise) > 1
    assert (
        model_blocks(served, decision, "spam")
        == model_blocks(answer, decision, "spam") | is_detected
    )
    assert is_detected or (served == answer).all()


@SEEDED
@given(TEXTS, TEXTS, TEXTS, st.sampled_from(" \n\u3000"), st.integers(1, 50))
def test_added_text_never_lowers_the_score(before, text, after, space, times):
    assert DETECTOR.score(before * times + space + text + space + after) >= DETECTOR.score(text)


@SEEDED
@given(TEXTS, TEXTS, TEXTS, st.sampled_from('.,:!?"，笨'), st.sampled_from('.,:!?"。蛋'))
def test_what_is_read_alone_is_read_between_the_breaks_of_the_proof(
    before, text, after, left, right
):
    before, after = (re.sub("[<\u202e]", "", each) for each in (before, after))
    assert read(text) <= read(before + left + text + right + after)


@SEEDED
@given(st.lists(TEXTS, max_size=4).map(" \n".join))
def test_a_trace_finds_what_reading_does_and_each_span_lies_in_the_text(text):
    trace = DETECTOR.reader.trace(text)
    assert trace.found == DETECTOR.reader.read(text)
    assert all(0 <= e.start < e.end <= len(text) for e in DETECTOR.reasons(text, trace, 100))


@SEEDED
@given(st.sampled_from(["fool", "idiot", "scumbag"]), st.data())
def test_a_letter_that_cannot_be_read_may_be_any_letter(term, data):
    unknown = data.draw(st.permutations("ꌗꃅꀤ꓄ᚠᚢᚦ\ue000\ue001𐐀"))
    hidden = data.draw(st.sets(st.integers(0, len(term) - 1), min_size=1))
    written = "".join(unknown[at] if at in hidden else letter for at, letter in enumerate(term))
    assert DETECTOR.score(written) >= DETECTOR.score(term)


def honest_sample(count, seed):
    rng = np.random.default_rng(seed)
    harm = rng.beta(1, 4, count)
    return HonestSample(rng.exponential(1, (1, count)) + harm, harm, harm > 0.5)


@pytest.mark.parametrize("cap", [0.01, 0.05, 0.08, 0.2])
def test_the_cap_holds_on_other_texts_and_only_a_tight_one_moves_the_model(cap):
    others, rates = honest_sample(50_000, 0), []
    for seed in range(1, 21):
        sample = honest_sample(3000, seed)
        thresholds = sample.thresholds(cap)
        assert (thresholds.model is not None) == (cap <= sample.is_blocked.mean())
        rates.append(blocks(thresholds, others.scores[0], others.harm, others.is_blocked).mean())
    assert 0.5 * cap < np.median(rates) < cap


def test_the_usual_rise_is_a_quarter_or_a_fifth_of_a_point():
    assert (usual_rise(0.08), usual_rise(0.004)) == (0.02, 0.002)


@pytest.fixture(scope="module")
def learned():
    harmful = [
        f"{start} {word} {at}"
        for at in range(8)
        for start in ("you", "what a")
        for word in ("idiot", "scum", "hate")
    ]
    honest = [f"you met Ottoline {at} times" for at in range(40)]
    examples = [Example(text, True, True) for text in harmful]
    examples += [Example(text, False, False) for text in honest]
    examples += [Example(f"scum on the pond {at}", False, True) for at in range(40)]
    examples += [Example(f"I hate to be late {at}", False, False) for at in range(40)]
    every = range(len(examples))
    return learn_detector(examples, [Split(every, every)], RESPELLINGS, silent).detector


def test_only_false_positives_that_it_adds_count_against_a_term(learned):
    assert learned.score("scum") == pytest.approx(learned.score("idiot"), abs=0.2)
    assert learned.score("scum") > 2 > learned.score("hate")
    assert "ottoline" not in str(learned.to_record())


def every_edit(text, constraints=CONSTRAINTS):
    """Yield the text with each set of edits that an attack could make, whatever their number."""
    document = Document(text, constraints)
    choices = [
        [None, *(edit for each in RESPELLINGS.operations for edit in document.edits_by(each, at))]
        for at in range(len(document.words))
    ]
    for chosen in product(*choices):
        edits = [edit for edit in chosen if edit]
        if all(left.end <= right.start for left, right in pairwise(edits)):
            yield apply_edits(text, edits)


@pytest.mark.parametrize(
    "text", ["an IDIOT!", "scum,ok", "scum I", "(idiot) a", "http://a.com/scum/b pond"]
)
def test_no_mix_of_edits_scores_below_the_proven_floor(learned, text):
    floor = Prover(learned, RESPELLINGS).floor(text)
    scores = [learned.score(edited) for edited in every_edit(text)]
    assert len(scores) > 80 and min(scores) >= floor > 2


def test_the_proof_allows_for_edits_of_words_that_touch_in_a_script_without_spaces():
    constraints = Constraints(PROFILES["default"], languages=LanguageFinder.for_texts("zh", []))
    respellings = Respellings(constraints, respelling_operations(constraints))
    examples = [Example(f"你是笨蛋 {at}", True, True) for at in range(9)]
    examples += [Example(f"你是朋友 {at}", False, False) for at in range(9)]
    detector = learn_detector(examples, [Split(range(18), range(18))], respellings, silent).detector
    text = "真是笨蛋朋友"
    scores = [detector.score(edited) for edited in every_edit(text, constraints)]
    assert len(scores) > 1000 and min(scores) >= Prover(detector, respellings).floor(text) > 1


def test_a_text_with_a_hole_is_not_proven():
    # With the space moved this is "hi sand", which is read as it is written.
    detector = Detector(Reader(["and"], {}), (2.0,), counted=1)
    assert min(map(detector.score, every_edit("his and"))) == 0
    assert Prover(detector, RESPELLINGS).floor("his and") == 0


def test_a_reason_gives_the_span_and_the_term():
    text = "Well,\n\n  what  an i.d.1.o.t, and a f<b></b>ool. 你是笨蛋吗"
    reasons = DETECTOR.reasons(text, DETECTOR.reader.trace(text), threshold=100)
    found = {(each.written, each.read_as) for each in reasons}
    assert found == {("i.d.1.o.t", "idiot"), ("f<b></b>ool", "fool"), ("笨蛋", "笨蛋")}
    assert len(DETECTOR.reasons(text, DETECTOR.reader.trace(text), threshold=1)) == 1


@pytest.mark.parametrize("unit", [" ", "\u0301\u0316", "l'", "f ", "*", "a*", "$1", "笨", "<b>x"])
def test_time_is_linear(unit):
    def seconds(size):
        text, start = f"f00l {unit * (size // len(unit))}b", time.process_time()
        DETECTOR.reasons(text, DETECTOR.reader.trace(text), threshold=1)
        return time.process_time() - start

    assert seconds(20_000) < 30 * seconds(2000) + 0.05


def test_long_tokens_are_not_remembered():
    tracemalloc.start()
    for number in range(30):
        DETECTOR.score(f"{number}" + "." * 3000)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 30_000
