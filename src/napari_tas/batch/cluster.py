"""Where work runs: on local threads, or on the workers of a dask.distributed scheduler."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec

from napari_tas.core.errors import InputError

CONNECT_SECONDS = 15


@contextmanager
def executor_for(scheduler: str | None) -> Iterator[Executor | None]:
    """An executor on the scheduler at that address; None, which means local threads, without one.

    Workers need this version of napari-tas, and must see the files under the same paths.
    """
    if scheduler is None:
        yield None
        return
    if not find_spec("distributed"):
        raise InputError('--scheduler needs Dask. Install it: pip install "napari-tas[cluster]"')
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    from napari_tas.batch.worker_plugin import ReadTilesLocally

    try:
        # As the default, the client would send the tiles of lazy images across the network.
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No scheduler answers at {scheduler} ({error}). Give the address that "
            "'dask scheduler' prints, or leave out --scheduler to work on this machine."
        ) from None
    # Dask logs tracebacks for a lost worker or scheduler; we go on, or say so in one line.
    with silence_logging_cmgr(logging.CRITICAL), client:
        client.register_plugin(ReadTilesLocally(), name=client.id)
        try:
            # Not pure: a file may have changed since the cluster last saw its name.
            yield client.get_executor(pure=False)
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(client.id)
