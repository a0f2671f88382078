"""One job over many files, on local threads or a Dask cluster."""
