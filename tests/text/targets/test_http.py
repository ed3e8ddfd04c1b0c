"""HTTP models, on a real server that each test starts on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import toy

from gadfly import InputError, ModelSettings, TargetError, TextSettings, audit_text
from gadfly.cli.main import run
from gadfly.text.targets import http
from gadfly.text.targets.answers import Caller
from gadfly.text.targets.loading import load_target

TEXTS = ['a "superb" $text', "boring\nplot", "décent \ud800"]
KEY = "sk-not-for-any-file"


def scores(texts):
    return toy.Model()(texts).tolist()


def kserve_v2(body):
    [tensor] = body["inputs"]
    assert (tensor["datatype"], tensor["shape"]) == ("BYTES", [len(tensor["data"])])
    flat = [score for row in scores(tensor["data"]) for score in row]
    return {"outputs": [{"name": "p", "shape": [len(flat) // 2, 2], "data": flat}]}


def hugging_face(body):
    [row] = scores([body["inputs"]])
    return [[{"label": "POSITIVE", "score": row[1]}, {"label": "NEGATIVE", "score": row[0]}]]


ROUTES = {
    "/invocations": lambda body: {"predictions": scores(body["inputs"])},
    "/v1/models/m:predict": lambda body: {"predictions": scores(body["instances"])},
    "/v2/models/m/infer": kserve_v2,
    "/hf": hugging_face,
    "/own": lambda body: {"ok": 1, "all": [{"p": row} for row in scores(body["job"]["docs"])]},
    "/one": lambda body: {"score": scores([body["doc"]])[0][1]},
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((time.monotonic(), body, self.headers["Authorization"]))
            fault = server.faults.pop(0) if server.faults else {}
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        time.sleep(fault.get("delay", 0))
        reply = fault.get("body") or json.dumps(ROUTES[self.path.partition("?")[0]](body))
        with server.lock:
            server.active -= 1
        self.send_response(fault.get("status", 200))
        self.send_header("Retry-After", fault.get("retry_after", ""))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_WAIT", 0.01)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *arguments: None  # A client that timed out has hung up.
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.requests, server.faults, server.lock = [], [], threading.Lock()
    server.active = server.most_active = 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def ask(server, path="/invocations", texts=TEXTS, **settings):
    settings = ModelSettings(**settings)
    return Caller(load_target(server.url + path, settings), toy.LABELS, settings)(texts)


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("/invocations", {}),
        ("/v1/models/m:predict", {}),
        ("/v2/models/m/infer", {}),
        ("/hf", {"shape": "huggingface"}),
        ("/own", {"request": '{"job": {"docs": "$texts"}}', "reply": "all[*].p"}),
        ("/one", {"request": '{"doc": "$text"}'}),
    ],
)
def test_shapes(server, path, settings):
    assert ask(server, path, batch_size=2, **settings) == pytest.approx(toy.Model()(TEXTS))


def test_passing_faults_are_waited_out(server):
    server.faults += [{"status": 429, "retry_after": "0.3"}, {"status": 500}, {"body": "{oops"}]
    server.faults += [{"delay": 2}]
    assert ask(server, timeout=1) == pytest.approx(toy.Model()(TEXTS))
    assert len(server.requests) >= 5 and server.requests[1][0] - server.requests[0][0] >= 0.3


@pytest.mark.parametrize(
    ("fault", "named", "requests"),
    [
        ({"status": 503}, "503, in the last of 3 attempts", 3),
        ({"status": 404, "body": "no such model"}, "404: no such model", 1),
        ({"status": 429, "retry_after": "86400"}, "wait of 86,400 s", 1),
        ({"body": '{"other": 1}'}, "--reply predictions", 1),
    ],
)
def test_lasting_faults_are_named(server, fault, named, requests):
    server.faults += [fault] * 9
    with pytest.raises(TargetError, match=named):
        ask(server, retries=2)
    assert len(server.requests) == requests


def test_concurrency_and_rate_are_limited(server):
    server.faults += [{"delay": 0.2}] * 6
    ask(server, texts=list("abcdef"), batch_size=1, concurrency=2)
    assert server.most_active == 2
    started = time.monotonic()
    ask(server, texts=list("abcdef"), batch_size=1, rate=20)
    assert server.requests[-1][0] - started >= 5 / 20


def test_a_key_reaches_the_server_and_no_file_or_message(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("KEY", KEY)
    data = toy.write_csv(tmp_path / "texts.csv", toy.rows(10))
    line = ["text", "audit", str(data), "--attack", "greedy", "--out", str(tmp_path / "run")]
    line += ["--model", f"{server.url}/invocations?key={KEY}", "--debug"]
    line += ["--header", "Authorization: Bearer ${KEY}"]
    server.faults += [{}, {}, {"status": 401, "body": f"bad key {KEY}"}]
    assert (run(line), run(line)) == (3, 0)
    assert server.requests[0][2] == f"Bearer {KEY}"
    printed = "".join(capsys.readouterr())
    assert "401: bad key ***" in printed and KEY not in printed
    assert not [path for path in (tmp_path / "run").iterdir() if KEY in path.read_text()]


def test_the_count_of_queries_is_the_servers(server, tmp_path):
    rows = [(row.text, row.label) for row in toy.rows(20)]
    audit = audit_text(
        rows, tmp_path, TextSettings(attack="greedy"), model=f"{server.url}/invocations"
    )
    assert audit.queries_total == sum(len(body["inputs"]) for _, body, _ in server.requests)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "--shape"),
        ({"request": "{"}, "not JSON"),
        ({"request": '{"a": ""}'}, "no place for the texts"),
        ({"shape": "mlflow", "reply": "a[["}, "--reply"),
        ({"shape": "mlflow", "header": "X: ${GADFLY_UNSET}"}, "GADFLY_UNSET is not set"),
        ({"shape": "mlflow", "header": KEY}, "Write --header as"),
    ],
)
def test_a_bad_set_up_sends_nothing(server, settings, named):
    with pytest.raises(InputError, match=named):
        ask(server, "/own", **settings)
    assert not server.requests
