"""Long work as generators, which gives every interface progress and cancelling."""

import functools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


class Progress(NamedTuple):
    """`done` of `total` steps of a stage. A total of 0 means that it is not known."""

    stage: str
    done: int = 0
    total: int = 0


Job: TypeAlias = Generator[Progress, None, T]


def finish(job: Job[T], report: Callable[[Progress], object] | None = None) -> T:
    """Run a job to its end and return its result."""
    try:
        while True:
            progress = next(job)
            if report:
                report(progress)
    except StopIteration as end:
        return end.value
    finally:
        job.close()


def blocking(job: Callable[P, Job[T]]) -> Callable[P, T]:
    """The plain function for a job: ``train = blocking(train_job)``."""

    @functools.wraps(job)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return finish(job(*args, **kwargs))

    run.__name__ = run.__qualname__ = job.__name__.removesuffix("_job")
    return run


def cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the node has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    work: Callable[[T], R],
    items: Iterable[T],
    executor: Executor | None = None,
    ahead: int | None = None,
) -> Iterator[R]:
    """`work` on each item in parallel, in order, with at most `ahead` results in memory.

    Runs on local threads unless given an executor. Closing the iterator cancels the rest.
    """
    ahead = ahead or (256 if executor else 2 * cores())
    pending: deque[Future[R]] = deque()
    with ExitStack() as stack:
        executor = executor or stack.enter_context(ThreadPoolExecutor(cores()))
        try:
            for item in items:
                pending.append(executor.submit(work, item))
                if len(pending) >= ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
