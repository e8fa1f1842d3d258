"""Answering many small requests with one call of the model, which costs hardly more for 100 rows than for one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from tridic.locale import catalogue
from tridic.messages import speaking
from tridic.tables import refuse_clash
from tridic.web.served import Served

Records = list[dict[str, Any]]

_MOST_SHARED_ROWS = 50
_MOST_ROWS_IN_LOOP = 200  # A linear model answers so few in a millisecond or two; a thread would only add to that.


class Shape(NamedTuple):
    """Requests of one shape succeed or fail alike, and so can share a call."""

    headers: tuple[str, ...]
    top: int
    explain: bool
    precision: float | None
    suffix: str
    language: str  # Of the explanations.


class Batcher:
    """Nothing waits for a batch to fill: a batch is whatever came while the model was busy."""

    def __init__(self, served: Served) -> None:
        self._served = served
        self._waiting: dict[Shape, list[tuple[Records, asyncio.Future[None]]]] = {}
        self._draining: asyncio.Task[None] | None = None
        # Large requests have threads of their own, so that small ones never queue behind them.
        self._small, self._large = ThreadPoolExecutor(1), ThreadPoolExecutor(2)

    async def add_predictions(self, records: Records, shape: Shape, is_long: bool) -> None:
        """Put the prediction columns into `records`. `is_long` says that they hold much text."""
        loop = asyncio.get_running_loop()
        # Turns of two requests must not become each other's context.
        if is_long or len(records) > _MOST_SHARED_ROWS or self._served.classifier.roles.dialogue:
            return await loop.run_in_executor(self._large, self._fill, records, shape)
        done = loop.create_future()
        self._waiting.setdefault(shape, []).append((records, done))
        if self._draining is None or self._draining.done():
            self._draining = loop.create_task(self._drain())
        await done

    async def _drain(self) -> None:
        while self._waiting:
            shape = next(iter(self._waiting))
            requests = self._waiting.pop(shape)
            together = [record for records, _ in requests for record in records]
            failure = None
            try:
                if self._served.is_quick and len(together) <= _MOST_ROWS_IN_LOOP and not shape.explain:
                    self._fill(together, shape)
                else:
                    await asyncio.get_running_loop().run_in_executor(self._small, self._fill, together, shape)
            except Exception as error:
                failure = error
            for done in (done for _, done in requests if not done.cancelled()):
                if failure:
                    done.set_exception(failure)
                else:
                    done.set_result(None)

    def _fill(self, records: Records, shape: Shape) -> None:
        options = shape._asdict()
        with speaking(catalogue(options.pop("language"))):
            added = self._served.predict_records(records, **options)
        refuse_clash(shape.headers, added.columns)
        for column in added:
            name = column.name
            for record, value in zip(records, column.to_list(), strict=True):
                record[name] = value
