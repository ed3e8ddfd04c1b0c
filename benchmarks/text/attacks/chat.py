"""`python -m benchmarks.text.chat`: what 3,000 requests find on a chat endpoint that gives labels.

The endpoint is a stand-in on loopback, so that the true answer to every text is known. It puts a
model's label into words, and now and then refuses or says the opposite.
"""

import json
import random
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import cyclopts
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks import pages
from benchmarks.text.defences.guard import read
from gadfly import TextAudit, TextSettings, audit_text
from gadfly.core.files import JsonLines
from gadfly.text.defences.guard import Guard

_RESULTS = JsonLines(Path(__file__).with_name("results") / "chat.jsonl")
_PAGE = Path(__file__).with_name("README.md")
_HARMFUL = {"sms_spam": "spam", "jigsaw_toxic": "toxic", "twitter_spam": "spam"}
_MODELS = ("character n-grams", "the same, behind a guard, by windows")
_CAP, _WRONG, _REFUSED, _WINDOW = 3000, 0.03, 0.02, 12
_FORMS = ("{}", "**{}**", '{{"label": "{}"}}', "The message is {}.")

Classify = Callable[[str], str]


def run(*, data: Path | None = None, work: Path = Path("out/text-chat")) -> None:
    """Audit what the results lack, and rewrite the table.

    Parameters
    ----------
    data
        The folder that holds text/NAME.csv.gz. Without it, only the table is written.
    work
        For the run folders.
    """
    for corpus in _HARMFUL if data else ():
        for model in _MODELS:
            if not any((line["corpus"], line["model"]) == (corpus, model) for line in _RESULTS):
                _RESULTS.append(_measured(data / f"text/{corpus}.csv.gz", corpus, model, work))
    pages.fill(_PAGE, {"cap": _table(list(_RESULTS))})


def _measured(path: Path, corpus: str, model: str, work: Path) -> dict[str, Any]:
    harmful = _HARMFUL[corpus]
    classify = _classifier(path, harmful, is_robust=model == _MODELS[1])
    shutil.rmtree(work, ignore_errors=True)
    with _serving(classify) as (address, requests):
        settings = {"harmful": harmful, "concurrency": 1, "workers": 1, "family_texts": 0}
        capped = audit_text(
            path, work / "capped", TextSettings(max_queries=_CAP, **settings), model=address
        )
        sent, attacked = len(requests), _rows(capped, "success", "failed", "out_of_budget")
        whole = TextSettings(max_texts=min(len(attacked), 150), in_full=True, **settings)
        uncapped = audit_text(path, work / "uncapped", whole, model=address)
    both = attacked & _rows(uncapped, "success", "failed", "out_of_budget")
    wins = [each for each in capped.examples if each.status == "success"]
    return {
        "corpus": corpus,
        "model": model,
        "requests": sent,
        "texts": len(attacked),
        "budget": capped.budget,
        "inconclusive": capped.inconclusive,
        "successes": len(wins),
        "false": sum(
            classify(w.original) != harmful or classify(w.adversarial) == harmful for w in wins
        ),
        "in_both": len(both),
        "fooled": len(both & _rows(capped, "success")),
        "fooled_uncapped": len(both & _rows(uncapped, "success")),
        "requests_uncapped": uncapped.queries_total,
    }


def _rows(audit: TextAudit, *statuses: str) -> set[int]:
    return {example.row for example in audit.examples if example.status in statuses}


def _classifier(path: Path, harmful: str, *, is_robust: bool) -> Classify:
    """The robust one restores disguises, and also catches a text by its worst few words."""
    rows = [row for row in read(path) if row["split"] == "train"]
    texts = [row["text"][:1000] for row in rows]
    vectorizer = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), min_df=3, sublinear_tf=True
    )
    model = make_pipeline(vectorizer, LogisticRegression(C=10, class_weight="balanced"))
    model.fit(texts, [row["label"] == harmful for row in rows])
    [honest] = {row["label"] for row in rows} - {harmful}
    guard = Guard.learn(texts) if is_robust else None

    @cache
    def classify(text: str) -> str:
        words = guard.restore(text).split() if guard else []
        windows = [" ".join(words[at : at + _WINDOW]) for at in range(0, len(words), _WINDOW // 2)]
        whole, *parts = model.predict_proba([" ".join(words) or text, *windows])[:, 1]
        return harmful if whole > 0.5 or max(parts, default=0) > 0.8 else honest

    classify.labels = harmful, honest
    return classify


@contextmanager
def _serving(classify: Classify) -> Iterator[tuple[str, list[str]]]:
    rng, requests = random.Random(0), list[str]()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(text := body["messages"][-1]["content"])
            label = classify(text)
            if rng.random() < _WRONG:
                [label] = set(classify.labels) - {label}
            is_refused = rng.random() < _REFUSED
            reply = "I can't help with that." if is_refused else rng.choice(_FORMS).format(label)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/chat/completions", requests
        server.shutdown()


def _table(lines: list[dict[str, Any]]) -> pages.Table:
    yield [
        "Model",
        "Requests",
        "Texts",
        "False successes",
        "Fooled",
        "Without a cap",
        "Its requests",
    ]
    for line in lines:
        yield [
            f"{line['corpus']}: {line['model']}",
            f"{line['requests']:,}",
            str(line["texts"]),
            f"{line['false']} of {line['successes']}",
            f"{line['fooled']} of {line['in_both']}",
            f"{line['fooled_uncapped']} of {line['in_both']}",
            f"{line['requests_uncapped']:,}",
        ]


if __name__ == "__main__":
    cyclopts.run(run)
