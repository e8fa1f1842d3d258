"""Answering a plain, small call of /v1/predict ahead of FastAPI, whose routing takes longer than the model does."""

from functools import lru_cache

from pydantic_core import from_json, to_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tridic.classifier import Classifier
from tridic.one_text import quick_predictor
from tridic.tables import find_column
from tridic.web.limits import Limits
from tridic.web.served import Served

PATH = "/v1/predict"
_MOST_BYTES = 100_000
_MOST_ROWS = 200  # From about here, a table is quicker than row after row.
_JSON = (b"content-type", b"application/json")


class Shortcut:
    """It refuses nothing. Any call that it cannot answer goes on to the route, which gives the same or the error."""

    def __init__(self, app: ASGIApp, served: Served, limits: Limits) -> None:
        self._app, self._served = app, served
        self._most_rows, self._most_keys = min(_MOST_ROWS, limits.request_rows), limits.request_columns
        self._prepare(served.classifier)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != PATH or scope.get("method") != "POST" or not _is_small(scope):
            return await self._app(scope, receive, send)
        events = [await receive()]
        while events[-1].get("more_body"):
            events.append(await receive())
        if (body := self._answer(b"".join([event.get("body", b"") for event in events]))) is not None:
            headers = [(b"content-length", b"%d" % len(body)), _JSON]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            return await send({"type": "http.response.body", "body": body})

        async def receive_again() -> Message:
            return events.pop(0) if events else await receive()

        await self._app(scope, receive_again, send)

    def _prepare(self, classifier: Classifier) -> None:
        classes = {name: label.classes for name, label in classifier.labels.items()}
        self._classifier = classifier
        self._predict = quick_predictor(classifier.model, classifier.labels, classifier.profile, classes)
        self._added = tuple(f"{name}_{part}" for name in classes for part in ("predicted", "confidence"))
        self._predict(dict.fromkeys(classifier.roles.inputs, "A b"))  # No request should wait for patterns to compile.

    def _answer(self, content: bytes) -> bytes | None:
        try:
            asked = from_json(content)
        except ValueError:
            return None
        rows = asked.get("rows") if type(asked) is dict and len(asked) == 1 else None
        if type(rows) is not list or not 0 < len(rows) <= self._most_rows:
            return None
        for row in rows:
            if type(row) is not dict or len(row) > self._most_keys or row.keys() != rows[0].keys():
                return None
        if self._served.classifier is not self._classifier:
            self._prepare(self._served.classifier)
        if _clashes(tuple(rows[0]), self._added):
            return None
        for row in rows:
            if (answer := self._predict(row)) is None:
                return None
            row.update(answer)
        return to_json(asked, inf_nan_mode="null")


@lru_cache
def _clashes(keys: tuple[str, ...], added: tuple[str, ...]) -> bool:
    return any(find_column(keys, name) for name in added)


def _is_small(scope: Scope) -> bool:
    """Whether the call has no query, and says that its body is small. The guard has then checked that size."""
    headers = dict(scope["headers"])
    length = headers.get(b"content-length", b"")
    is_plain = not scope["query_string"] and b"transfer-encoding" not in headers
    return is_plain and length.isdigit() and int(length) <= _MOST_BYTES
