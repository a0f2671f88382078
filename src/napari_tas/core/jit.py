"""How every numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile on first use, without the GIL, and keep the result on disk.

    Kernels run in parallel on plain threads: numba's own ``parallel=True`` can abort the
    process when two threads call at once.
    """

    def compile_lazily(function: F) -> F:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # No folder is writable: compile once per process.
            compiled.enable_caching()
        return cast(F, compiled)

    return compile_lazily
