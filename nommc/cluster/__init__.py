"""Fits on a `dask.distributed` cluster. Nothing here is imported until a client is given."""
