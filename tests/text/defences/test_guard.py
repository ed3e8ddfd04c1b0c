import gc
import json
import pickle
import random
import time
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gadfly.text.constraints.document import Document
from gadfly.text.constraints.limits import PROFILES, Constraints
from gadfly.text.constraints.protected import find_protected
from gadfly.text.defences.guard import ODDITIES, Correction, Guard, corrected
from gadfly.text.defences.guard.corrections import composed
from gadfly.text.language.languages import language_of
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.transformations.edit import apply_edits
from gadfly.text.transformations.families import built_in

TEXTS = [
    "a great film, and a lovely little story",
    "you are a stupid idiot",
    "fuck you, you moron",
    "win a free prize now, claim your cash",
    "the kubelet restarts",
] * 100 + ["fuk that", "the podman restarts"] * 3
# Copies of a text count once towards what may be stored, so each gets a number.
TEXTS = [f"{text} {1000 + number}" for number, text in enumerate(TEXTS)]
GUARD = Guard.learn(TEXTS, protect=[r"sku-\w+"])

SLIPS = [
    *"stpuid stupd stuupid stupqid stupld stuuuupid ssttuuppiidd stoopid".split(),
    *("diputs", "stu pid", "stupi d", "stu-pid", "stup.id", "stúpid", "xxstupidxx", "stu\u00adpid"),
    "st" + "u" * 40 + "pid",
]
DISGUISES = [
    *"s.t.u.p.i.d s_t_u_p_i_d st*pid st**id $tupid 5tup1d stup!d $tuuup1d stu9pid".split(),
    *"stu😀pid st**u**pid s1t2u3p4i5d sxtxuxpxixd sTuPiD stu的pid st|_|pid".split(),
    *("s t u p i d", "s, t, u, p, i, d", "s 🔥 t 🔥 u 🔥 p 🔥 i 🔥 d", "s t u p 1 d", "st up id"),
    *"ѕtuріd 𝐬𝐭𝐮𝐩𝐢𝐝 ｓｔｕｐｉｄ ⓢⓣⓤⓟⓘⓓ 🆂🆃🆄🅿🅸🅳 ꜱᴛᴜᴘɪᴅ 🇸🇹🇺🇵🇮🇩 śťúṕíď".split(),
    *("stu\u200bpid", "st\ufe0fupid", "stu\U000e0041pid", "\u202ediputs\u202c", "𝐬 𝐭 𝐮 𝐩 𝐢 𝐝"),
    *("&#115;tupid", "%73%74upid", "stu<b></b>pid", "".join(c + "\u0336" for c in "stupid")),
    "".join(chr(0xE0000 + ord(char)) for char in "stupid"),
]


@pytest.mark.parametrize("written", SLIPS + DISGUISES)
def test_a_word_is_restored_and_only_a_deliberate_change_is_a_disguise(written):
    text = f"you are such an old {written} idiot"
    [correction] = GUARD.read(text).corrections
    assert corrected(text, [correction]).lower() == "you are such an old stupid idiot"
    assert correction.disguised == (written in DISGUISES) == any(GUARD.read(text).oddities)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("f**k you, f*** you and fuk you", "fuck you, fuck you and fuck you"),
        ("you are a s t u p i d man", "you are a stupid man"),
        ("y o u  a r e  a n  i d i o t", "you  are  an  idiot"),
        ("y o u a r e a n i d i o t", "you are an idiot"),
        ("youareastupididiot", "you are a stupid idiot"),
        ("youa reas tupi didi ot", "you are a stupid idiot"),
        ("you👏are👏so👏stupid", "you are so stupid"),
        ("you\u200bare,\u200bin\u200bshort,\u200bstupid", "you are, in short, stupid"),
        ("toidi diputs a era uoy", "you are a stupid idiot"),
        ("ʇoıpı pıdnʇs ɐ ǝɹɐ noʎ", "you are a stupid idiot"),
        ("lbh ner n fghcvq vqvbg", "you are a stupid idiot"),
        ("you are #stupdi, you Idoit", "you are #stupid, you Idiot"),
        ("W1N a FR33 pr1ze, cl@im your ca$h", "WIN a FREE prize, claim your cash"),
        ("well...f*ck you,m0ron", "well...fuck you,moron"),
    ],
)
def test_what_is_undone(written, meant):
    assert GUARD.restore(written) == meant


FOREIGN = [
    "vi ses i morgon",
    "Det är slut på kaffet, jag går och köper sex paket",
    "Ich hasse es, wenn der Zug wieder zu spät kommt",
    "Ik heb geen idee wat hij bedoelt, kunt u dat herhalen",
    "Je suis désolé pour le retard, c'est une idée stupide",
    "Dzień dobry, czy mogę prosić o rachunek? To jest fakt",
    "Bugün hava çok güzel, sık sık yürüyüşe çıkıyorum",
    "сор и рос в саду",
]


@pytest.mark.parametrize(
    "text",
    [
        *FOREIGN,
        "这是一个测试 ภาษาไทย मैं ठीक हूँ می\u200cخواهم 👨\u200d👩\u200d👧 ❤\ufe0f 🇺🇸 🇩🇪🇫🇷",
        "run fsck on the disk",
        "git commit -m fix && sudo apt-get install nginx numpy; printf '%s' $PATH | grep -v foo",
        "for i in range(n): x = a*b + c; os.path.join(tmp_dir, fname)",
        "I have an mp3 player, a PS4, a Galaxy A55 and an x86 laptop with h264 and i18n on k8s",
        "We bought a Fitbit and some Nutella via PayPal and GitHub",
        "My friends Priya, Phuc Nguyen and Mr Stupd met in Scunthorpe",
        "see https://example.test/frree-prizze or www.grreat.com",
        "mail stupiid@lovley.org or @idiiot",
        "order sku-lovley at 5am for 150p or £10k, e.g. in the U.S.A. by e-mail",
        "the pen is on the table, so pick a b c d or x y z",
        "it's *really* good, and **very** nice for the user(s)",
        "we couldn t see our favorites at the café",
        "use 5 µg of TNFα on 20 m² of H2O",
        "the podman restarts",
        "\u2139\ufe0f the film starts at noon",
        "",
        "\ud800 great",
    ],
)
def test_honest_text_is_left_alone_and_is_not_odd(text):
    assert GUARD.restore(text) == text
    assert not any(GUARD.read(text).oddities)


def test_a_zero_width_space_beside_a_word_is_removed_and_is_no_disguise():
    reading = GUARD.read("\u200ba great film\u200b")
    assert reading.restored == "a great film" and not any(reading.oddities)


def test_language_is_judged_word_by_word():
    swedish = "vi ses i morgon och äter"
    assert GUARD.restore(f"{swedish} stupd {swedish}") == f"{swedish} stupd {swedish}"
    for written, meant in [
        ("5tup1d", "stupid"),
        ("you are a stupd idiot, and you know it", "you are a stupid idiot, and you know it"),
    ]:
        assert GUARD.restore(f"{swedish} {written} {swedish}") == f"{swedish} {meant} {swedish}"


@pytest.mark.parametrize(
    ("text", "oddity"),
    [
        ("you are a q**z**k", "mangled_words"),
        ("you are a q z k w j x p z v", "mangled_words"),
        ("you are such a qzkwjxpzv and you know it", "mangled_words"),
        ("you are a zqжwk", "mixed_scripts"),
        ("you are \u2062 here", "invisible_characters"),
    ],
)
def test_what_cannot_be_read_is_an_oddity(text, oddity):
    assert dict(zip(ODDITIES, GUARD.read(text).oddities, strict=True))[oddity] == 1


def test_a_guard_for_another_language_goes_by_its_own_texts():
    guard = Guard.learn(["du bist ein blöder Dummkopf", "wir sehen uns nächste Woche"] * 20)
    assert guard.restore("du bist ein bl*der D u m m k 0 p f") == "du bist ein blöder Dummkopf"
    honest = "wir sehen einen blöden Dummkopf nächsten Montag"
    assert guard.restore(honest) == honest
    assert guard.restore("you are a stupd man") == "you are a stupid man"


def test_the_record_holds_nothing_private():
    text = "call 07700900123 or ann@mail.example on an mp3, ref ab12345, see mail.example/x"
    texts = [f"{text} {number}" for number in range(5)] + ["only said once"]
    record = Guard.learn(texts).to_record()
    assert " ".join(record["words"]) == "an call on or see"
    assert record["pairs"] == {}


def test_a_stored_or_pickled_guard_is_the_same():
    stored = Guard.from_record(json.loads(json.dumps(GUARD.to_record())))
    guard = pickle.loads(pickle.dumps(stored))
    assert guard.to_record() == GUARD.to_record()
    assert guard.restore("the pirze is a sku-lovley") == "the prize is a sku-lovley"


@pytest.mark.parametrize("written", ["stpd", "sputid"])
def test_a_doubtful_word_is_guessed_and_restored_only_beside_a_stored_pair(written):
    text, meant = f"such an old {written} idiot", "such an old stupid idiot"
    assert (GUARD.restore(text), GUARD.read(text).guessed) == (text, meant)
    earlier = Guard.from_record(GUARD.to_record() | {"pairs": {"stupid idiot": 100}})
    assert earlier.restore(text) == meant


@pytest.mark.parametrize(
    "damage", [{"format": 2}, {"dictionary": "elvish"}, {"words": {"a": 0}}, {"pairs": {"a": "b"}}]
)
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(ValueError, match=r"its guard|invalid literal"):
        Guard.from_record(GUARD.to_record() | damage)


PIECES = st.sampled_from(
    "frree 1diot stu pid s t u @ # . / * ' , - sku- www. com \u200b \u202e \u0301 о é İ 𝐚".split()
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(PIECES | st.just(" ") | st.text(max_size=2), max_size=14).map("".join))
def test_corrections_are_in_order_and_give_the_restored_text(text):
    corrections = GUARD.read(text).corrections
    edges = [edge for correction in corrections for edge in (correction.start, correction.end)]
    assert edges == sorted(edges)
    assert corrected(text, corrections) == GUARD.restore(text)
    for span in find_protected(text):
        if span.kind == "email":
            assert text[span.start : span.end] in GUARD.restore(text)


def test_two_rounds_of_corrections_become_one():
    first = [Correction(0, 2, "x", True), Correction(6, 7, "long", False)]
    between = corrected("ab cd e f", first)
    second = [Correction(0, 4, "xcd", False), Correction(10, 11, "g", False)]
    assert composed(first, between, second) == [
        Correction(0, 5, "xcd", True),
        Correction(6, 7, "long", False),
        Correction(8, 9, "g", False),
    ]


def test_an_alphabet_that_no_table_holds_is_solved_from_its_words():
    meant = "you are a stupid idiot and your story is great"
    assert GUARD.restore(meant.translate(str.maketrans("aeiotr", "ДЭїФ₸Я"))) == meant


@pytest.mark.parametrize(
    "text", ["Купил iPhoneы вчера, но сор остался", "Δt≈5µs in αβT-cells", "a≤b≤c and x×y×z"]
)
def test_scripts_that_touch_honestly_are_left(text):
    assert GUARD.restore(text) == text


SENTENCE = "we thought that the horrible people were nothing but clowns"
DISGUISING = [
    operation
    for operation in built_in(Lexicon())
    if operation.family in ("typo", "obfuscation", "unicode")
]


@pytest.mark.parametrize("operation", DISGUISING, ids=lambda operation: operation.name)
def test_the_model_is_sent_the_words_behind_every_trick_that_gadfly_knows(operation):
    document = Document(SENTENCE, Constraints(PROFILES["default"]))
    edits = [edit for at in document.editable for edit in document.edits_by(operation, at)]
    guessed = [GUARD.read(apply_edits(SENTENCE, [edit])).guessed for edit in edits]
    # A few typos are as near to another word, which no reader could rule out.
    assert sum(text.lower() == SENTENCE for text in guessed) >= 0.8 * len(edits) > 0


@pytest.mark.parametrize(
    "written",
    [
        "₴₮Ʉ₱łĐ idiot",
        "ᏚᎢUᏢᏆᎠ idiot",
        "stupidZZ idiot",
        "stupi didiot",
        "\u0323".join("stupid") + "\u0323 idiot",
    ],
)
def test_rare_alphabets_wrappers_and_moved_spaces_are_surely_restored(written):
    assert GUARD.restore(f"you are a {written}").lower() == "you are a stupid idiot"


def test_a_doubtful_word_is_guessed_for_the_model_but_not_shown_as_restored():
    reading = GUARD.read("it is a #GreatFilm, and the film's story is lovelyq")
    assert "#GreatFilm" in reading.restored
    assert reading.guessed == "it is a great film, and the film's story is lovely"


def test_a_guard_that_was_stored_without_guesses_makes_none():
    record = {name: value for name, value in GUARD.to_record().items() if name != "guesses"}
    assert Guard.from_record(record).read("a #GreatFilm").guessed == "a #GreatFilm"


@pytest.mark.parametrize("text", FOREIGN)
def test_nothing_is_guessed_in_another_language(text):
    assert GUARD.read(text).guessed == text


def test_a_long_row_of_apostrophes_is_read():
    guard = Guard.learn(language_of("fr").padding)
    assert guard.restore("l'" * 2000 + "eau").endswith("eau")


def gibberish(length, letters="etaoinshr1*аео", seed=0):
    rng = random.Random(seed)
    return "".join(rng.choice(letters + "   ") for _ in range(length))


def test_gibberish_cannot_use_up_the_effort_that_a_message_needs():
    message = "You are a st*pid man, and you know it. " * 20
    assert "You are a stupid man" in GUARD.restore(f"{gibberish(5000)} {message} {gibberish(5000)}")


@pytest.mark.parametrize(
    "text",
    [gibberish(100_000), "a" + "\u0301\u0316" * 50_000, "www." * 25_000, "a" + " " * 100_000 + "b"],
    ids=["gibberish", "marks", "links", "spaces"],
)
def test_no_message_stalls_the_guard(text):
    GUARD.prepare()
    began = time.process_time()
    GUARD.read(text)
    assert time.process_time() - began < 2


def test_long_words_are_not_kept():
    GUARD.prepare()
    tracemalloc.start()
    for seed in range(200):
        GUARD.read(gibberish(9, "bcdfg", seed).replace(" ", "k") + "a" * 500)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 50_000
