"""A model behind an HTTP address. Keys come from the environment and reach no file or message."""

import hashlib
import json
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from gadfly.errors import InputError, TargetError
from gadfly.text.settings import ModelSettings
from gadfly.text.targets.shapes import choose_shape
from gadfly.text.targets.target import Target

_BATCH = 32
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 300.0
_MOST_REPLY_BYTES = 2**27
_PASSING_STATUSES = (408, 425, 429)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class _Passing(Exception):
    """A failure that may be gone after a wait."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


def http_target(address: str, settings: ModelSettings) -> Target:
    endpoint = Endpoint(address, settings)
    identity = f"{address} {endpoint.shape}".encode(errors="surrogatepass")
    texts_at_once = (settings.batch_size or _BATCH) * settings.concurrency
    digest = hashlib.sha256(identity).hexdigest()
    return Target(endpoint, endpoint.name, digest, batch_size=texts_at_once)


class Endpoint:
    def __init__(self, address: str, settings: ModelSettings) -> None:
        self._settings = settings
        self._secrets: list[str] = []
        try:
            self._url = url = httpx.URL(self._expanded(address))
        except httpx.InvalidURL:
            raise InputError("--model is not a valid HTTP address. Check it.") from None
        self._secrets += [url.password, url.userinfo.decode(), *url.params.values()]
        self._headers = {"Content-Type": "application/json"}
        for header in settings.header:
            name, colon, value = map(str.strip, self._expanded(header).partition(":"))
            if not colon or not f"{name}{value}".isascii() or not value.isprintable():
                raise InputError("Write --header as 'Name: value', with a key as ${VARIABLE}.")
            self._headers[name] = value
            self._secrets += value.split()[-1:]
        self.name = self._scrubbed(f"{url.scheme}://{url.netloc.decode()}{url.path}")
        self.shape = choose_shape(url.host, url.path, settings)
        self._client = httpx.Client(timeout=settings.timeout)
        self._lock = threading.Lock()
        self._next_start = 0.0

    def __call__(self, texts: list[str]) -> list[Any]:
        size = 1 if self.shape.takes_one_text else self._settings.batch_size or _BATCH
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        stop = threading.Event()
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            try:
                replies = list(pool.map(lambda batch: self._insist(batch, stop), batches))
            finally:
                stop.set()  # After a failure or Ctrl-C, the other requests need not be sent.
        return [answer for reply in replies for answer in reply]

    def _insist(self, texts: list[str], stop: threading.Event) -> list[Any]:
        attempts = self._settings.retries + 1
        for attempt in range(attempts):
            if not self._wait_for_turn(stop):
                return []
            try:
                return self._send(texts)
            except _Passing as failure:
                reason = str(failure)
                wait = (
                    _FIRST_WAIT * 2.0 ** min(attempt, 6) if failure.wait is None else failure.wait
                )
            if wait > _LONGEST_WAIT:
                raise self._failure(f"{reason}, and asks for a wait of {wait:,.0f} s")
            with self._lock:  # The other threads wait too.
                self._next_start = max(self._next_start, time.monotonic() + wait)
        raise self._failure(f"{reason}, in the last of {attempts} attempts")

    def _wait_for_turn(self, stop: threading.Event) -> bool:
        while not stop.is_set():
            with self._lock:
                wait, rate = self._next_start - time.monotonic(), self._settings.rate
                if wait <= 0:
                    self._next_start = time.monotonic() + (1 / rate if rate else 0)
                    return True
            stop.wait(wait)
        return False

    def _send(self, texts: list[str]) -> list[Any]:
        body, content = json.dumps(self.shape.body(texts)), bytearray()
        deadline = time.monotonic() + self._settings.timeout
        try:
            with self._client.stream(
                "POST", self._url, content=body, headers=self._headers
            ) as reply:
                for piece in reply.iter_bytes():
                    content += piece
                    if time.monotonic() > deadline or len(content) > _MOST_REPLY_BYTES:
                        raise _Passing("sent a reply that did not end in time")
        except httpx.TimeoutException:
            raise _Passing(f"did not answer within {self._settings.timeout:g} s") from None
        except httpx.HTTPError as error:
            raise _Passing(f"could not be reached ({type(error).__name__})") from None

        shown = " ".join(self._scrubbed(content[:10_000].decode(errors="replace")).split())[:200]
        if reply.status_code in _PASSING_STATUSES or reply.is_server_error:
            raise _Passing(f"answered {reply.status_code}", _retry_after(reply))
        if not reply.is_success:
            raise self._failure(f"answered {reply.status_code}: {shown}")
        try:
            answers = self.shape.answers(json.loads(content), len(texts))
        except ValueError:
            raise _Passing("sent broken JSON") from None
        if answers is None:
            raise self._failure(
                f"has no answer for each text at --reply {self.shape.reply}: {shown}"
            )
        return answers

    def _failure(self, reason: str) -> TargetError:
        return TargetError(f"{self.name} {reason}. Its answers so far are saved.")

    def _expanded(self, text: str) -> str:
        for name in _VARIABLE.findall(text):
            if name not in os.environ:
                raise InputError(f"The environment variable {name} is not set. Export it.")
            self._secrets.append(os.environ[name].strip())
        return _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), text)

    def _scrubbed(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return text


def _retry_after(reply: httpx.Response) -> float | None:
    """Seconds, given as a number or as a date."""
    value = reply.headers.get("Retry-After", "")
    try:
        is_number = value.replace(".", "", 1).isdigit()
        return float(value) if is_number else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
