"""One request to a translation service, and what its failure means."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import httpx

from tridic.errors import ServiceError, UsageError
from tridic.http_headers import retry_after
from tridic.messages import Message
from tridic.translation.languages import Languages
from tridic.translation.texts import cut

TIMEOUT = httpx.Timeout(120, connect=15)
_SHORTEST_CUT = 40


class UnavailableError(ServiceError):
    """The same request may succeed later: after `wait` seconds, if the service says when."""

    wait: float | None = None


class ThrottledError(UnavailableError):
    """Too many requests."""


class ChokedError(UnavailableError):
    """An internal error, which one of the texts may have caused."""


class TooSlowError(ChokedError):
    """No reply came in time. One to a smaller request might."""


class QuotaError(ServiceError):
    """Nothing more can be sent in this billing period."""


class TooLargeError(ServiceError):
    """The request is over a limit."""


class MiscountedError(ServiceError):
    """The reply has more or fewer texts than the request, so none of them can be placed."""


class Service(ABC):
    name: str
    endpoint: str
    most_texts: int
    most_characters: int
    connections = 4
    first_throttled_wait = 1.0
    key_variables: Sequence[str] = ()
    needs_key = False

    def __init__(self, languages: Languages, url: str | None = None, model: str = "") -> None:
        self.languages = languages
        self.model = model
        self.key = next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), "")
        self.url = self.complete(_checked(url) if url is not None else self.default_url())
        # Another server may run another model, and a stand-in's replies must never pass for the service's.
        self.identity = " ".join(filter(None, [self.name, model, url and self.url]))

    @abstractmethod
    def default_url(self) -> str: ...

    @abstractmethod
    def request(self, texts: list[str]) -> dict[str, Any]:
        """The arguments of the POST."""

    @abstractmethod
    def read(self, reply: Any, texts: list[str]) -> list[str]:
        """The translations in a successful reply."""

    def special_failure(self, status: int, message: str) -> type[ServiceError] | None:
        """The kind of failure, where this service means something of its own by a status."""
        return None

    def complete(self, url: str) -> str:
        """`url` with as much of the endpoint's path as it lacks."""
        for end in range(len(self.endpoint), 0, -1):
            if httpx.URL(url).path.endswith(self.endpoint[:end]) and self.endpoint[end : end + 1] in ("/", ""):
                return url + self.endpoint[end:]
        return url + self.endpoint

    def check_key(self) -> None:
        if self.needs_key and not self.key:
            raise UsageError(
                "service-key-missing",
                "{service} needs a key; put it in the environment variable {variable}",
                service=self.name,
                variable=self.key_variables[0],
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise UsageError(
                "service-key-invalid",
                "the key in {variable} has a line break or a non-ASCII character; set it anew",
                variable=self.key_variables[0],
            )

    def send(self, client: httpx.Client, texts: list[str]) -> list[str]:
        """One translation per text, or the error that says what to do next. Nothing is tried twice here."""
        try:
            return self._post(client, texts)
        except TooLargeError:
            line = texts[0]
            if len(texts) > 1 or "\n" in line or len(line) < _SHORTEST_CUT:
                raise
        pieces = cut(line, len(line) * 2 // 3, self.languages.source)
        translations = [self.send(client, [piece])[0] for piece in pieces]
        return [" ".join(translations) if all(translations) else ""]

    def _post(self, client: httpx.Client, texts: list[str]) -> list[str]:
        try:
            response = client.post(self.url, timeout=TIMEOUT, **self.request(texts))
        except httpx.ReadTimeout:
            raise TooSlowError(
                "service-too-slow",
                "{service} did not answer within {seconds:g} s",
                service=self.name,
                seconds=TIMEOUT.read,
            ) from None
        except httpx.RequestError as error:
            raise UnavailableError(
                "service-unreachable",
                "cannot reach {service} at {url} ({cause})",
                service=self.name,
                url=self.url,
                cause=self._quote(str(error)),
            ) from None
        if not response.is_success:
            raise self._failure(response)
        try:
            translations = [translation.strip() for translation in self.read(response.json(), texts)]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnavailableError(
                "service-reply-invalid",
                "the reply from {url} is not in the format of {service}",
                url=self.url,
                service=self.name,
            ) from None
        if len(translations) != len(texts):
            raise MiscountedError(
                "service-miscounted",
                "{service} returned {got} texts for {sent}",
                service=self.name,
                got=len(translations),
                sent=len(texts),
            )
        return translations

    def _failure(self, response: httpx.Response) -> ServiceError:
        status, detail = response.status_code, _error_message(response)
        answer = Message(
            "service-answered",
            "{service} answered {status} ({detail})",
            service=self.name,
            status=status,
            detail=self._quote(detail),
        )
        kind = self.special_failure(status, detail.lower()) or _usual_failure(status)
        if kind is None and self.key_variables and (status in (401, 403) or "key" in detail.lower()):
            return ServiceError(
                "service-key-refused",
                "{answer}; check the key in {variable}",
                answer=answer,
                variable=self.key_variables[0],
            )
        if kind is None:
            return ServiceError("service-refused", "{answer}; check --from, --to and --url", answer=answer)
        if kind is QuotaError:
            return QuotaError("service-quota-spent", "the quota is spent: {answer}", answer=answer)
        error = kind(answer)
        if isinstance(error, UnavailableError):
            error.wait = retry_after(response.headers.get("Retry-After", ""))
        return error

    def _quote(self, words: str) -> str:
        """A server's words on one short line. Some servers repeat the key in them."""
        hidden = words.replace(self.key, "[key]") if self.key else words
        return "".join(filter(str.isprintable, " ".join(hidden.split())))[:200]


def _checked(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UsageError("url-incomplete", "--url must be a whole address, such as http://localhost:5000")
    if parsed.userinfo or parsed.query or parsed.fragment:
        raise UsageError("url-with-secret", "--url takes no password and no query; a key belongs in the environment")
    return url.rstrip("/")


def _usual_failure(status: int) -> type[ServiceError] | None:
    if status in (429, 529):
        return ThrottledError
    if status in (408, 500, 504):
        return ChokedError
    if status == 413:
        return TooLargeError
    return UnavailableError if status > 500 else None


def _error_message(response: httpx.Response) -> str:
    try:
        body = response.json()
        error = body.get("error", body)
        return str(error if isinstance(error, str) else error["message"])
    except (ValueError, LookupError, TypeError, AttributeError):
        return response.reason_phrase or "-"
