"""How every numba kernel is compiled."""

import itertools
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.bytecode import FunctionIdentity

F = TypeVar("F", bound=Callable[..., Any])

# numba tells compiled functions apart by a counter that starts anew in each process. Kernels that
# two processes have stored can then share a name, and crash once both are loaded.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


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
