"""Tasks handed to threads or to a cluster, and taken back as they finish."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from napari_tas.batch.cluster import executor_for
from napari_tas.batch.tasks import Outcome, Task, Worker, printable
from napari_tas.core.errors import InputError
from napari_tas.core.jobs import cores

# A task with its outcome, or None now and then while waiting, so that a job can be cancelled.
Finished: TypeAlias = tuple[Task, bytes] | None

# A scheduler spends milliseconds on each message, so the tasks of a long run travel in bundles.
_BUNDLES_ON_A_CLUSTER = 512
_MOST_IN_A_BUNDLE = 16
_TICK_SECONDS = 0.2
_QUICK_SECONDS = 0.002


@contextmanager
def outcomes(
    worker: Worker, tasks: list[Task], scheduler: str | None
) -> Iterator[Iterator[Finished]]:
    """Each task the moment it is done.

    Unlike with `ordered_map`, one slow image holds back neither the workers nor finished results.
    """
    with ExitStack() as stack:
        if executor := stack.enter_context(executor_for(scheduler)):
            size = min(len(tasks) // _BUNDLES_ON_A_CLUSTER + 1, _MOST_IN_A_BUNDLE)
            finished = _as_finished(worker, tasks, executor, _BUNDLES_ON_A_CLUSTER, size)
        else:
            stop = threading.Event()
            stack.enter_context(threadpool_limits(1))  # Each core has an image of its own.
            executor = stack.enter_context(_Threads())
            stack.callback(stop.set)
            finished = _as_finished(partial(worker, stop=stop), tasks, executor, 2 * cores(), 1)
        yield stack.enter_context(closing(finished))


class _Threads(ThreadPoolExecutor):
    """Does quick tasks on the spot: they are mostly Python, and threads would only take turns."""

    def __init__(self) -> None:
        super().__init__(cores())
        # Once it has freed a block this large, glibc reuses smaller ones. Until then it maps
        # fresh pages for every image, and the threads queue for those.
        np.empty(31 * 2**20, np.uint8)
        self._seconds = deque([float("inf")] * 5, maxlen=5)
        self._quick = _QUICK_SECONDS if cores() > 1 else _TICK_SECONDS

    def submit(self, call: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        timed = partial(self._timed, partial(call, *arguments, **named))
        if statistics.median(self._seconds.copy()) > self._quick:
            return super().submit(timed)
        done: Future[Any] = Future()
        done.set_result(timed())
        return done

    def _timed(self, call: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = call()
        self._seconds.append(time.perf_counter() - start)
        return result


def _run_all(worker: Callable[[Task], bytes], bundle: list[Task]) -> list[bytes]:
    return list(map(worker, bundle))


def _as_finished(
    worker: Callable[[Task], bytes], tasks: list[Task], executor: Executor, ahead: int, size: int
) -> Generator[Finished, None, None]:
    waiting = (tasks[first : first + size] for first in range(0, len(tasks), size))
    running: dict[Future[list[bytes]], list[Task]] = {}
    try:
        while True:
            for bundle in islice(waiting, ahead - len(running)):
                running[executor.submit(_run_all, worker, bundle)] = bundle
            if not running:
                return
            done = wait(running, _TICK_SECONDS, FIRST_COMPLETED).done
            for future in done:
                bundle = running.pop(future)
                yield from zip(bundle, _results(future, bundle), strict=True)
            if not done:
                yield None
    finally:
        for future in running:
            future.cancel()


def _results(future: Future[list[bytes]], bundle: list[Task]) -> list[bytes]:
    if future.cancelled():
        raise InputError("The scheduler was lost. Run again: finished results are kept.")
    if type(future.exception()).__name__ == "KilledWorker":
        cause = "Every worker that tried it died. Give the workers more memory, and run again."
        return [Outcome([], [printable(f"{task.item.path}: {cause}")]).encode() for task in bundle]
    return future.result()
