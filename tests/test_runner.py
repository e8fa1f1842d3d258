import threading

import pytest

from tridic.errors import UsageError
from tridic.runner import Runner, map_threads, thread_count


def test_results_keep_their_order_when_later_items_finish_first():
    second_done = threading.Event()

    def work(item):
        assert item or second_done.wait(30)
        second_done.set()
        return item

    assert list(Runner(threads=2).map(lambda: work, range(9))) == list(range(9))


def test_reads_only_a_little_ahead():
    items = iter(range(1000))
    assert next(map_threads(str, items, 2)) == "0"
    assert next(items) < 6


def test_threads_of_a_pool_start_no_more_threads():
    assert list(map_threads(lambda _: thread_count(), range(3), 2)) == [1, 1, 1]


def test_a_wrong_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("TRIDIC_THREADS", "many")
    with pytest.raises(UsageError, match="TRIDIC_THREADS"):
        thread_count()
