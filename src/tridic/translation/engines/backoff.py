"""How long all connections to a service wait after a failure, and when to give up."""

import time

from tridic.errors import ServiceError
from tridic.messages import warn
from tridic.translation.engines.service import ThrottledError, UnavailableError

FIRST_WAIT = 0.5
LONGEST_WAIT = 60
LEAST_PATIENCE = 15
LEAST_THROTTLED_PATIENCE = 180  # Quotas by the minute need a whole one.
MOST_PATIENCE = 3600
_LEAST_RETRIES = 5


class Backoff:
    """Bears an outage for as long as the run has worked: a wrong address fails soon, a night's run survives."""

    def __init__(self, first_throttled_wait: float) -> None:
        self._first_throttled_wait = first_throttled_wait
        self._started = self._resume_at = time.monotonic()
        self._failing_since: float | None = None
        self._pauses = 0

    @property
    def remaining(self) -> float:
        return max(0, self._resume_at - time.monotonic())

    def succeeded(self) -> None:
        self._failing_since, self._pauses = None, 0

    def failed(self, error: UnavailableError) -> None:
        """Begin a pause, or raise if waiting has no more point."""
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        throttled = isinstance(error, ThrottledError)
        least = LEAST_THROTTLED_PATIENCE if throttled else LEAST_PATIENCE
        patience = min(max(self._failing_since - self._started, least), MOST_PATIENCE)
        if self._pauses >= _LEAST_RETRIES and now - self._failing_since > patience:
            raise ServiceError(
                "service-down",
                "{cause}, and nothing succeeded for {seconds:.0f} s",
                cause=error.message,
                seconds=now - self._failing_since,
            )
        if error.wait is not None and error.wait > MOST_PATIENCE:
            raise ServiceError(
                "service-wait-too-long",
                "{cause} and asks to wait {hours:.1f} hours",
                cause=error.message,
                hours=error.wait / 3600,
            )
        if self.remaining and (error.wait or 0) <= self.remaining:
            return  # Another request of the same moment has begun the pause.
        if error.wait:
            wait = error.wait
        else:
            first = self._first_throttled_wait if throttled and error.wait is None else FIRST_WAIT
            wait = min(first * 2 ** min(self._pauses, 16), LONGEST_WAIT)
        self._pauses += 1
        self._resume_at = now + wait
        warn("service-retry", "{cause}; trying again in {seconds:.3g} s", cause=error.message, seconds=wait)
