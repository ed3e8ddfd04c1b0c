"""What 3,000 requests find on a chat endpoint that gives only labels.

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

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.pages import Table
from benchmarks.text.studies import Record, Results
from benchmarks.text.workshop import HARMFUL, Workshop
from gadfly import TextAudit, TextSettings, audit_text
from gadfly.text.defences.guard import Guard

CELLS = ("jigsaw_toxic, plain", "jigsaw_toxic, robust")
_MOST_TEXTS_WITHOUT_A_CAP = 100
_CAP, _WRONG, _REFUSED, _WINDOW = 3000, 0.03, 0.02, 12
_FORMS = ("{}", "**{}**", '{{"label": "{}"}}', "The message is {}.")

Classify = Callable[[str], str]


def measure(workshop: Workshop, cell: str) -> Record:
    corpus, kind = cell.split(", ")
    path, harmful = workshop.corpus(corpus), HARMFUL[corpus]
    classify = _classifier(workshop, corpus, is_robust=kind == "robust")
    # A run cannot resume, because the endpoint gets a new address each time.
    shutil.rmtree(work := workshop.folder("small_cap", cell), ignore_errors=True)
    with _serving(classify) as (address, requests):
        settings = {"harmful": harmful, "concurrency": 1, "workers": 1, "family_texts": 0}
        capped = audit_text(
            path, work / "capped", TextSettings(max_queries=_CAP, **settings), model=address
        )
        sent, attacked = len(requests), _rows(capped, "success", "failed", "out_of_budget")
        whole = TextSettings(max_texts=_MOST_TEXTS_WITHOUT_A_CAP, in_full=True, **settings)
        uncapped = audit_text(path, work / "uncapped", whole, model=address)
    both = attacked & _rows(uncapped, "success", "failed", "out_of_budget")
    wins = [each for each in capped.examples if each.status == "success"]
    return {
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


def _classifier(workshop: Workshop, corpus: str, *, is_robust: bool) -> Classify:
    """The robust one restores disguises, and also catches a text by its worst few words."""
    rows, harmful = workshop.rows(corpus, "train"), HARMFUL[corpus]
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


def tables(results: Results) -> dict[str, Table]:
    return {"cap": _table(results)}


def _table(results: Results) -> Table:
    yield [
        *("Model", "Requests", "Texts", "False successes"),
        *("Fooled with the cap", "Fooled without it", "Requests without it"),
    ]
    for name, cell in results.items():
        yield [
            name,
            f"{cell['requests']:,}",
            str(cell["texts"]),
            f"{cell['false']} of {cell['successes']}",
            f"{cell['fooled']} of {cell['in_both']}",
            f"{cell['fooled_uncapped']} of {cell['in_both']}",
            f"{cell['requests_uncapped']:,}",
        ]
