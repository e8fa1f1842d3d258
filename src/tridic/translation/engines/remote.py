"""Keeping a few requests to a service in flight, and mending those that fail."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import httpx

from tridic import __version__
from tridic.errors import ServiceError, UsageError
from tridic.translation.engines.backoff import Backoff
from tridic.translation.engines.protocol import Refused, Translated, batches
from tridic.translation.engines.service import (
    ChokedError,
    MiscountedError,
    Service,
    TooLargeError,
    TooSlowError,
    UnavailableError,
)

MOST_CONNECTIONS = 64
_TRIES_OF_A_BATCH = 3
_TRIES_OF_A_TEXT = 5
_MOST_MISCOUNTS_IN_A_ROW = 10


class RemoteEngine:
    reads_passages = True
    alphabet = None

    def __init__(self, service: Service, connections: int | None = None) -> None:
        if connections is not None and not 1 <= connections <= MOST_CONNECTIONS:
            raise UsageError(
                "connections-out-of-range", "--connections must be from 1 to {most}", most=MOST_CONNECTIONS
            )
        self.identity = service.identity
        self._service = service
        self._connections = connections or service.connections
        self._backoff = Backoff(service.first_throttled_wait)

    def prepare(self) -> None:
        """A service needs nothing, not even its key, until there is a text to send."""

    def translate(self, texts: Iterable[str]) -> Iterator[Translated | Refused]:
        self._service.check_key()
        with httpx.Client(headers={"User-Agent": f"tridic/{__version__}"}) as client:
            yield from _Traffic(self._service, client, self._backoff, self._connections, texts).run()


@dataclass
class _Request:
    texts: list[str]
    chokes: int = 0


class _Traffic:
    """All decisions are taken on the calling thread. The other threads make one request each."""

    def __init__(
        self, service: Service, client: httpx.Client, backoff: Backoff, connections: int, texts: Iterable[str]
    ) -> None:
        self._service, self._client, self._backoff, self._connections = service, client, backoff, connections
        self._fresh = batches(texts, service.most_texts, service.most_characters)
        self._waiting: deque[_Request] = deque()
        self._replies: SimpleQueue[tuple[_Request, list[str] | Exception]] = SimpleQueue()
        self._in_flight = 0
        self._window = 1  # It grows with each success, so a service in trouble gets one request at a time.
        self._most_texts = service.most_texts
        self._largest_accepted = 0
        self._miscounts_in_a_row = 0

    def run(self) -> Iterator[Translated | Refused]:
        try:
            yield from self._exchange()
        except ServiceError:
            for _ in range(self._in_flight):  # These are paid for.
                request, reply = self._replies.get()
                if isinstance(reply, list):
                    yield Translated(request.texts, reply)
            raise

    def _exchange(self) -> Iterator[Translated | Refused]:
        while True:
            pause = self._backoff.remaining
            while not pause and self._in_flight < self._window and (upcoming := self._next_request()):
                self._in_flight += 1
                # A daemon, so that Ctrl-C need not wait for a slow reply.
                threading.Thread(target=self._send, args=[upcoming], daemon=True).start()
            if not self._in_flight:
                if not pause:
                    return
                time.sleep(pause)
                continue
            try:
                request, reply = self._replies.get(timeout=pause or None)
            except Empty:
                continue
            self._in_flight -= 1
            if isinstance(reply, Exception):
                yield from self._mend(request, reply)
            else:
                self._note_success(request)
                yield Translated(request.texts, reply)

    def _next_request(self) -> _Request | None:
        request = self._waiting.popleft() if self._waiting else _Request(next(self._fresh, []))
        if len(request.texts) > self._most_texts:
            self._waiting.appendleft(_Request(request.texts[self._most_texts :]))
            return _Request(request.texts[: self._most_texts])
        return request if request.texts else None

    def _send(self, request: _Request) -> None:
        try:
            self._replies.put((request, self._service.send(self._client, request.texts)))
        except Exception as error:
            self._replies.put((request, error))

    def _note_success(self, request: _Request) -> None:
        self._backoff.succeeded()
        self._window = min(self._window + 1, self._connections)
        self._largest_accepted = max(self._largest_accepted, len(request.texts))
        self._miscounts_in_a_row = 0

    def _mend(self, request: _Request, error: Exception) -> Iterator[Refused]:
        """Try again or, where the texts may be the cause, halve the request until the one at fault is alone."""
        texts = request.texts
        if isinstance(error, UnavailableError):
            self._window = 1
            self._backoff.failed(error)
            request.chokes += isinstance(error, ChokedError)
            if request.chokes < _tries(texts, error):
                self._waiting.appendleft(request)
                return
        elif not isinstance(error, TooLargeError | MiscountedError):
            raise error
        if len(texts) > 1:
            half = (len(texts) + 1) // 2
            self._waiting.extendleft([_Request(texts[half:]), _Request(texts[:half])])
            if isinstance(error, TooLargeError | TooSlowError | MiscountedError):
                self._most_texts = max(self._largest_accepted, min(self._most_texts, half))
            return
        self._miscounts_in_a_row += isinstance(error, MiscountedError)  # Each of these is paid for.
        if self._miscounts_in_a_row == _MOST_MISCOUNTS_IN_A_ROW:
            raise ServiceError(
                "service-keeps-miscounting",
                "{cause}, for {n} texts in a row",
                cause=error.message,
                n=_MOST_MISCOUNTS_IN_A_ROW,
            )
        yield Refused(texts[0], error.message)


def _tries(texts: list[str], error: UnavailableError) -> int:
    if len(texts) == 1:
        return _TRIES_OF_A_TEXT
    return 1 if isinstance(error, TooSlowError) else _TRIES_OF_A_BATCH
