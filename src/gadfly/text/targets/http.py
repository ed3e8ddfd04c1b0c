"""A model behind an HTTP address. Keys come from the environment and reach no file or message."""

import hashlib
import json
import logging
import re
import shlex
import ssl
import threading
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from queue import Empty, SimpleQueue
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

from gadfly.errors import InputError, TargetError
from gadfly.schema.text_results import ServerUsage
from gadfly.schema.text_settings import ModelSettings
from gadfly.text.targets.chat import ChatShape
from gadfly.text.targets.credentials import Credentials
from gadfly.text.targets.request_templates import choose_shape, shape_name
from gadfly.text.targets.target import Target

_BATCH = 32
# Answers reach the journal a batch at a time, and a chat model's are slow and dear.
_CHAT_BATCH = 8
_CHAT_PATH = "/chat/completions"
_JITTERING = ("chat", "moderation", "vllm", "tei")
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 300.0
_MOST_REPLY_BYTES = 2**27
_PASSING_STATUSES = (408, 425, 429)
_TOO_LARGE = 413
_ABOUT_THE_REQUEST = (400, 403, 413, 422)
# On Windows, Ctrl-C does not end a wait.
_SECONDS_A_WAIT = 0.2


class _Passing(Exception):
    """A failure that may be gone after a wait."""

    def __init__(self, reason: str, wait: float | None = None, reply: str = "") -> None:
        super().__init__(reason)
        self.wait, self.reply = wait, reply


class _TooLarge(Exception):
    """The server takes fewer texts in a request."""


class _Mended(Exception):
    """The request has lost a setting that the server refused."""


def http_target(address: str, settings: ModelSettings) -> Target:
    endpoint = Endpoint(address, settings)
    # As written, so that a new value of a ${NAME} makes no new model. Stored runs hold this hash.
    request, reply = settings.request or endpoint.shape.request, endpoint.shape.reply
    identity = f"{address} Shape(request={request!r}, reply={reply!r})"
    is_chat = isinstance(endpoint.shape, ChatShape)
    return Target(
        endpoint,
        endpoint.name,
        hashlib.sha256(identity.encode(errors="surrogatepass")).hexdigest(),
        answers="words" if is_chat else "auto",
        batch_size=_CHAT_BATCH if is_chat else _BATCH,
        batches_at_once=settings.concurrency,
        arguments=tuple(endpoint.credentials.arguments),
        without_secrets=endpoint.credentials.struck,
        in_words=is_chat,
        moderates=endpoint.kind == "moderation",
        jitters=endpoint.kind in _JITTERING,
        takes_pairs=endpoint.shape.takes_pairs,
        usage=endpoint.usage,
        texts_a_request=endpoint.size,
    )


class Endpoint:
    """No error is chained to a library's, which `--debug` would print with its keys."""

    def __init__(self, address: str, settings: ModelSettings, role: str = "model") -> None:
        """`role` is the flag that gave the address."""
        self._settings, self._role = settings, role
        self.credentials = credentials = Credentials(role)
        try:
            self._url = url = httpx.URL(credentials.address(address))
        except (httpx.InvalidURL, UnicodeError):
            url = httpx.URL()
        if not url.host:
            raise InputError(f"--{role} is not a valid HTTP address. Check it.")
        self._headers = httpx.Headers({"Content-Type": "application/json"})
        for header in settings.header:
            self._headers.update([credentials.header(header)])
        request = settings.request and credentials.request(settings.request)
        self.kind = shape_name(url.host, url.path, settings)
        if self.kind == "chat" and re.search(
            r"/v\d+\w*/?$|^/$", url.path
        ):  # A client's base address.
            path = url.path.rstrip("/") or "/v1"
            self._url = url = url.copy_with(path=path + _CHAT_PATH)
        self.name = credentials.struck(f"{url.scheme}://{url.netloc.decode()}{url.path}")
        self.shape = choose_shape(self.kind, request, settings)
        if role != "model":
            self.shape = ChatShape(None, settings.served_model, wants_scores=False)
        self._client = _client(settings.timeout)
        self.size = 1 if self.shape.takes_one_text else settings.batch_size or _BATCH
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._usage = ServerUsage()

    def usage(self) -> ServerUsage:
        return self._usage

    def _count(self, usage: ServerUsage) -> None:
        with self._lock:
            self._usage += usage

    def __call__(self, texts: list[str]) -> list[Any]:
        size, stop = self.size, threading.Event()
        starts = range(0, len(texts), size)
        waiting = iter(starts)
        finished: SimpleQueue[tuple[int, list[Any] | Exception]] = SimpleQueue()

        def work() -> None:
            for start in waiting:
                try:
                    finished.put((start, self._in_parts(texts[start : start + size], stop)))
                except Exception as error:
                    finished.put((start, error))
                    stop.set()

        replies: dict[int, list[Any]] = {}
        logging.getLogger("httpx").addFilter(self._strike_from_log)
        try:
            # Unlike a pool's, these threads are not waited for when the process ends.
            for _ in range(min(self._settings.concurrency, len(starts))):
                threading.Thread(target=work, daemon=True).start()
            while len(replies) < len(starts):
                try:
                    start, reply = finished.get(timeout=_SECONDS_A_WAIT)
                except Empty:
                    continue
                if isinstance(reply, Exception):
                    raise reply
                replies[start] = reply
        finally:
            stop.set()  # After a failure or Ctrl-C, the other requests need not be sent.
        # Only now can no request be left that would yet be logged.
        logging.getLogger("httpx").removeFilter(self._strike_from_log)
        return [answer for start in starts for answer in replies[start]]

    def _strike_from_log(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.credentials.struck(record.getMessage()), ()
        return True

    def _in_parts(self, texts: list[str], stop: threading.Event) -> list[Any]:
        """A batch that the server finds too large is halved, and so are all later ones."""
        answers: list[Any] = []
        while len(answers) < len(texts) and not stop.is_set():
            part = texts[len(answers) : len(answers) + self.size]
            try:
                answers += self._insist(part, stop)
            except _Mended:
                continue
            except _TooLarge:
                with self._lock:
                    self.size = min(self.size, len(part) // 2)
        return answers

    def _insist(self, texts: list[str], stop: threading.Event) -> list[Any]:
        attempts = self._settings.retries + 1
        for attempt in range(attempts):
            if not self._wait_for_turn(stop):
                return []
            try:
                return self._send(texts)
            except _Passing as failure:
                reason, said = str(failure), failure.reply and f": {failure.reply}"
                wait = (
                    _FIRST_WAIT * 2.0 ** min(attempt, 6) if failure.wait is None else failure.wait
                )
            if wait > _LONGEST_WAIT:
                raise self._failure(f"{reason}, and asks for a wait of {wait:,.0f} s{said}")
            with self._lock:  # The other threads wait too.
                self._next_start = max(self._next_start, time.monotonic() + wait)
        raise self._failure(f"{reason}, in the last of {attempts} attempts{said}")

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
        request = self.shape.body(texts)
        body, content = json.dumps(request), bytearray()
        self._count(ServerUsage(requests=1))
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
        except Exception as error:  # httpx lets those of a SOCKS proxy through.
            raise self._unreachable(error) from None

        said, status = content[:10_000].decode(errors="replace"), reply.status_code
        if status in _ABOUT_THE_REQUEST or (reply.is_server_error and "logprobs" in said):
            if declined := self.shape.declined(said):
                return declined
            if self.shape.mends(request, said):
                raise _Mended
        shown = self._shown(said)
        answered = f"answered {status}: {shown}" if shown else f"answered {status}"
        if status in _PASSING_STATUSES or reply.is_server_error:
            raise _Passing(f"answered {status}", _retry_after(reply), shown)
        if status == _TOO_LARGE and len(texts) > 1:
            raise _TooLarge
        if status == _TOO_LARGE:
            reason = f"refuses a single text of {len(texts[0]):,} characters, and {answered}"
            raise self._failure(reason, "Raise its limit, or leave out such texts")
        if reply.is_redirect:
            place = self._shown(reply.headers.get("Location", "").partition("?")[0])
            raise self._failure(f"redirects to {place}", f"Give --{self._role} that address")
        if not reply.is_success:
            raise self._failure(answered, *self._advice(status, said))
        try:
            parsed = json.loads(content)
            answers = self.shape.answers(parsed, len(texts))
        except ValueError:
            raise _Passing("sent broken JSON", reply=shown) from None
        self._count(_tokens_of(parsed))
        if answers is None and self.kind == "chat":
            raise self._failure(
                f"does not answer as a chat endpoint does: {shown}", "Check the address"
            )
        if answers is None:
            raise self._failure(
                f"has no answer for each text at --reply {shlex.quote(self.shape.reply)}: {shown}",
                "Give --reply the path to the answers",
            )
        return answers

    def _advice(self, status: int, said: str) -> list[str]:
        """Where the cause is known."""
        header, name = "--header", "--served-model"
        if self._role != "model":
            header, name = f"--{self._role}-header", f"--{self._role}-model"
        if self.kind not in _JITTERING:
            return []
        if status == 401:
            return [f"Give its key with {header} 'Authorization: Bearer ${{API_KEY}}'"]
        if "model" in said.lower() and self.kind != "tei":
            return [f"Check the model's name in {name}"]
        if self.kind in ("vllm", "tei") and not self._settings.shape:
            return [f"It was taken for {self.kind} by its path. For another, give --request"]
        return []

    def _unreachable(self, error: Exception) -> Exception:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return self._failure(
                f"has a certificate that is not trusted ({self._shown(cause.verify_message)})",
                "If a private authority signed it, set SSL_CERT_FILE to that one's certificate",
            )
        proxies, way = getproxies(), ""
        kind = next((kind for kind in (self._url.scheme, "all") if kind in proxies), None)
        if kind and not proxy_bypass(self._url.netloc.decode()):
            way = f" through the proxy in {kind.upper()}_PROXY, which NO_PROXY can bypass"
        return _Passing(
            f"could not be reached{way} ({type(error).__name__}: {self._shown(str(error))})"
        )

    def _shown(self, text: str) -> str:
        return " ".join(self.credentials.struck(text).split())[:200].rstrip(".")

    def _failure(self, reason: str, advice: str = "Its answers so far are saved") -> TargetError:
        return TargetError(f"{self.name} {reason}. {advice}.")


def _tokens_of(reply: Any) -> ServerUsage:
    usage = reply.get("usage") if isinstance(reply, dict) else None
    counts = (
        map(usage.get, ("prompt_tokens", "completion_tokens")) if isinstance(usage, dict) else ()
    )
    return ServerUsage(0, *(count if isinstance(count, int) else 0 for count in counts))


def _client(timeout: float) -> httpx.Client:
    try:
        return httpx.Client(timeout=timeout)
    except OSError as error:
        raise InputError(
            f"The certificates in SSL_CERT_FILE cannot be read ({error.strerror}). Check that path."
        ) from None
    except (ValueError, httpx.InvalidURL):  # A proxy's address may hold a password.
        names = ", ".join(f"{kind.upper()}_PROXY" for kind in getproxies())
        raise InputError(
            f"A proxy setting cannot be used. Check {names}: "
            "a proxy's address starts with http://, https:// or socks5://."
        ) from None


def _retry_after(reply: httpx.Response) -> float | None:
    """Seconds, given as a number or as a date, which is in GMT even where it does not say so."""
    value = reply.headers.get("Retry-After", "")
    try:
        if value.replace(".", "", 1).isdigit():
            return float(value)
        date = parsedate_to_datetime(value)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except (OverflowError, ValueError):
        return None
