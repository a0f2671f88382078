"""What the benchmarks share: the data folder, one core, and rows of ratios."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_limits


def data_folder(description: str | None) -> Path:
    """The folder of public validation images, from the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder laid out as in docs/accuracy.md")
    return parser.parse_args().data


def use_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)


def best_time(call: Callable[[], object], budget: float = 1.5) -> float:
    """The shortest of at least three calls, in seconds, after one call that warms up."""
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(work: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]]) -> None:
    """Print one Markdown row for each peer: both times and their ratio."""
    own = best_time(ours)
    for peer, call in peers.items():
        other = best_time(call)
        print(
            f"| {work} | {own * 1e3:.3g} ms | {peer} | {other * 1e3:.4g} ms | {other / own:.1f}× |"
        )
