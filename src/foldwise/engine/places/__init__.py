"""Where blocks live: in memory, on disk or on a Dask cluster."""
