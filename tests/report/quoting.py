"""A run of each kind that has the same word wherever a user's own can appear."""

from report.folders import USUAL_SCORES, harden_run, rl_run, scan_run, success, text_run


def text_run_of(folder, word):
    edits = (word, word + "x"), ("free", "fre", word)
    examples = [success(f"{word} and free", *edits, label=word, attack=word)]
    named = {"data": word, "model": word, "verdict": f"{word}. {word}", "warnings": [word + "!"]}
    return text_run(folder, examples, settings={"protect": [word], "toward": word}, **named)


def rl_run_of(folder, word):
    victims = {word: USUAL_SCORES | {word: ("attack", [1, 2, 3])}, "iql": USUAL_SCORES}
    return rl_run(folder, victims, data=word, env=word, warnings=[word + "!"])


def scan_run_of(folder, word):
    return scan_run(folder, data=word, reasons=[word], warnings=[word + "!"])


def harden_run_of(folder, word):
    return harden_run(folder, label=word, data=word, model=word, warnings=[word + "!"])


QUOTING = [text_run_of, rl_run_of, scan_run_of, harden_run_of]
