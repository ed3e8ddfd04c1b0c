"""A server on loopback that answers as a test says, and the replies of OpenAI-style endpoints."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log


@contextmanager
def serving(answer):
    """`answer(body)` gives a reply, or a status and a reply. `requests` has (path, key, body)."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                server.requests.append((self.path, self.headers["Authorization"], body))
                reply = answer(body)
            status, reply = reply if isinstance(reply, tuple) else (200, reply)
            content = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    server, lock = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Lock()
    server.block_on_close = False
    server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
    server.chat = f"{server.url}/v1/chat/completions"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def asked(body):
    return body["messages"][-1]["content"]


def completion(content, tokens=(), **choice):
    """Each of `tokens` maps the alternatives to their chances, the one that was written first."""
    entries = [
        {"token": top[0]["token"], "logprob": top[0]["logprob"], "top_logprobs": top}
        for top in ([{"token": t, "logprob": log(p)} for t, p in own.items()] for own in tokens)
    ]
    usual = {
        "message": {"role": "assistant", "content": content},
        "logprobs": {"content": entries} if entries else None,
        "finish_reason": "stop",
    }
    return {"choices": [usual | choice], "usage": {"prompt_tokens": 20, "completion_tokens": 2}}
