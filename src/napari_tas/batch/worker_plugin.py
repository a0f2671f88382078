"""What a dask.distributed worker needs in order to run our tasks."""

import dask
from distributed import WorkerPlugin


class ReadTilesLocally(WorkerPlugin):
    """Within a task, Dask would send each tile of a lazy image back to the whole cluster."""

    def setup(self, worker: object) -> None:
        self._config = dask.config.set(scheduler="synchronous")

    def teardown(self, worker: object) -> None:
        self._config.__exit__(None, None, None)
