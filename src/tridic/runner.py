"""Mapping work over batches, in order: on this machine's threads or on a Ray cluster."""

import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tridic.errors import ServiceError, TridicError, UsageError
from tridic.messages import Message
from tridic.ray_session import connect_to_ray

Item = TypeVar("Item")
Result = TypeVar("Result")
Ticket = TypeVar("Ticket")

_pool_thread = threading.local()
_loaded_on_ray_worker: dict[str, Callable[[Any], Any]] = {}


def thread_count() -> int:
    """How many threads to use here: TRIDIC_THREADS, else every core; one inside a thread of a pool."""
    if getattr(_pool_thread, "inside", False):
        return 1
    if wanted := os.environ.get("TRIDIC_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise UsageError(
                "threads-invalid", "TRIDIC_THREADS is {wanted!r}; set it to a whole number from 1 up", wanted=wanted
            )
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None) -> Iterator[Result]:
    """`map` on a pool of threads that reads only a little ahead, so memory stays flat."""
    threads = threads or thread_count()
    if threads == 1 or (isinstance(items, Sequence) and len(items) < 2):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_mark_pool_thread)
    try:
        yield from _in_order(lambda item: pool.submit(work, item), lambda future: future.result(), items, threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)


def start(work: Callable[[], Result]) -> Callable[[], Result]:
    """Begin `work` on a thread of its own, if there may be another. Returns a function that waits for the result."""
    if thread_count() == 1:
        return work
    pool = ThreadPoolExecutor(1, initializer=_mark_pool_thread)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result


@dataclass
class Runner:
    """Runs batches on local threads or, given a Ray address (or "local") as `cluster`, on Ray workers."""

    cluster: str | None = None
    threads: int | None = None
    _workers_seen: set[str] = field(default_factory=set, init=False)

    def map(self, make_work: Callable[[], Callable[[Item], Result]], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the order of `items`. `make_work` loads what the work needs, once per process.

        On a cluster, `make_work`, the items and the results are pickled, and workers may not see this machine's files.
        """
        if self.cluster is None:
            return map_threads(make_work(), items, self.threads)
        return self._map_on_ray(make_work, items)

    @property
    def where(self) -> str:
        """The end of a closing summary: " on 2 Ray workers", or nothing for a local run."""
        if self.cluster is None:
            return ""
        return str(Message("on-ray-workers", " on {n} Ray workers", n=len(self._workers_seen)))

    def _map_on_ray(self, make_work: Callable[[], Callable[[Item], Result]], items: Iterable[Item]) -> Iterator[Result]:
        ray = connect_to_ray(str(self.cluster), thread_count())
        # In a list, the reference reaches the task unresolved: only a worker's first task fetches the model.
        # Pickled here, its arrays arrive writable, as they are in a local run.
        job, shipped = uuid.uuid4().hex, [ray.put(ray.cloudpickle.dumps(make_work))]
        task = ray.remote(num_cpus=1, max_retries=5)(_run_on_ray_worker)

        def collect(ticket: Any) -> Result:
            try:
                worker, result = ray.get(ticket)
            except ray.exceptions.RayTaskError as failure:
                raise (failure.cause if isinstance(failure.cause, TridicError) else failure) from None
            except ray.exceptions.RayError as failure:
                raise ServiceError(
                    "ray-failed", "the Ray cluster failed ({cause}); see `ray status`", cause=type(failure).__name__
                ) from failure
            self._workers_seen.add(worker)
            return result

        ahead = 2 * max(1, int(ray.cluster_resources().get("CPU", 1)))
        yield from _in_order(lambda item: task.remote(job, shipped, item), collect, items, ahead)


def _in_order(
    submit: Callable[[Item], Ticket], collect: Callable[[Ticket], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    waiting: deque[Ticket] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) > ahead:
            yield collect(waiting.popleft())
    while waiting:
        yield collect(waiting.popleft())


def _mark_pool_thread() -> None:
    _pool_thread.inside = True


def _run_on_ray_worker(job: str, shipped: list[Any], item: Any) -> tuple[str, Any]:
    import ray

    _mark_pool_thread()  # Ray gives each task one core.
    if job not in _loaded_on_ray_worker:
        _loaded_on_ray_worker.clear()
        _loaded_on_ray_worker[job] = ray.cloudpickle.loads(ray.get(shipped[0]))()
    return ray.get_runtime_context().get_worker_id(), _loaded_on_ray_worker[job](item)
