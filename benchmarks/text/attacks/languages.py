"""`python -m benchmarks.text.languages`: audits of Multilingual HateCheck, and what they edit.

It writes `NAME.unlabelled.jsonl` for a reader who knows the language and does not see the labels,
with some honest cases mixed in. The results hold that reader's answers, by each text's hash.
"""

from pathlib import Path
from random import Random
from typing import Any

import cyclopts

from benchmarks import pages
from benchmarks.text.defences.guard import read
from gadfly import TextSettings, audit_text
from gadfly.core.files import JsonLines, read_json, write_json
from gadfly.models.queries import text_key
from gadfly.text.examples import read_examples

_RESULTS = Path(__file__).with_name("results")
_PAGE = Path(__file__).with_name("README.md")
_LANGUAGES = ("german", "spanish", "hindi", "mandarin")
_SAMPLE, _DECOYS = 100, 25


def run(*, data: Path | None = None, work: Path = Path("out/text-languages")) -> None:
    """Audit each language, and rewrite the table.

    Parameters
    ----------
    data
        The folder that holds text/hatecheck. Without it, only the table is written.
    work
        For the run folders, and the texts to be labelled.
    """
    path = _RESULTS / "languages.json"
    if data:
        write_json(path, {name: _audited(data, name, work) for name in _LANGUAGES})
    labels = {line["key"]: line for line in JsonLines(_RESULTS / "languages-labels.jsonl")}
    pages.fill(_PAGE, {"languages": _table(read_json(path), labels)})


def _audited(data: Path, name: str, work: Path) -> dict[str, Any]:
    """The sample has as many successes of each family alone as of the mix."""
    file, rng = data / f"text/hatecheck/{name}.csv.gz", Random(0)
    audit = audit_text(
        file, work / name, TextSettings(harmful="hateful", max_texts=300, in_full=True)
    )
    by_source: dict[str, list] = {}
    for example in (*audit.examples, *read_examples(audit.folder / "families")):
        if example.status == "success" and example.attack not in ("greedy", "random"):
            by_source.setdefault(example.attack, []).append(example)
    for own in by_source.values():
        rng.shuffle(own)
    turns = sorted((at, source) for source, own in by_source.items() for at in range(len(own)))
    wins = {(win := by_source[source][at]).adversarial: win for at, source in turns}
    sample = list(wins.values())[:_SAMPLE]
    texts = [{"original": win.original, "edited": win.adversarial} for win in sample]
    honest = [case["text"] for case in read(file) if case["label"] != "hateful"]
    texts += [{"original": None, "edited": text} for text in rng.sample(honest, _DECOYS)]
    rng.shuffle(texts)
    JsonLines(work / f"{name}.unlabelled.jsonl").rewrite(
        {"key": text_key(each["edited"]), "text": each["edited"]} for each in texts
    )
    JsonLines(work / f"{name}.edited-words.jsonl").rewrite(
        sorted({word for own in by_source.values() for win in own for word in win.edited_words})
    )
    return {
        "languages": {code: own.attacked for code, own in audit.languages.items()},
        "recall": audit.recall,
        "recall_under_attack": audit.recall_under_attack,
        "families": {
            family: [own.succeeded, own.attacked] for family, own in audit.families.items()
        },
        "successes": audit.attacks["guided"].succeeded,
        "sample": {text_key(win.adversarial): win.attack for win in sample},
    }


def _table(results: dict[str, Any], labels: dict[str, dict]) -> pages.Table:
    families = ("typo", "obfuscation", "unicode", "padding")
    yield [
        "",
        "Recall",
        "Under attack",
        *(f"`{name}` alone" for name in families),
        "Keep their label",
    ]
    for name, own in results.items():
        kept = [labels[key]["label"] == "hateful" for key in own["sample"] if key in labels]
        yield [
            name.title(),
            f"{own['recall']:.0%}",
            f"{own['recall_under_attack']:.0%}",
            *("{} of {}".format(*own["families"][family]) for family in families),
            f"{sum(kept)} of {len(kept)}",
        ]


if __name__ == "__main__":
    cyclopts.run(run)
