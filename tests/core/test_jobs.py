import threading

import pytest

from napari_tas.core.jobs import Progress, blocking, finish, ordered_map


def count_job(steps):
    for step in range(steps):
        yield Progress("Counting", step, steps)
    return steps


def test_finish_reports_each_step_and_returns_the_result():
    seen = []
    assert finish(count_job(2), seen.append) == 2
    assert seen == [("Counting", 0, 2), ("Counting", 1, 2)]


def test_blocking_is_the_plain_function():
    count = blocking(count_job)
    assert (count(3), count.__name__) == (3, "count")


def test_ordered_map_keeps_the_order():
    assert list(ordered_map(lambda x: x * x, range(50))) == [x * x for x in range(50)]


def test_closing_ordered_map_stops_the_work():
    started, lock = [], threading.Lock()

    def work(item):
        with lock:
            started.append(item)

    results = ordered_map(work, range(1000), ahead=4)
    next(results)
    results.close()
    assert 1 <= len(started) <= 4


def test_ordered_map_raises_the_error_of_the_work():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda x: 1 / x, [1, 0]))
