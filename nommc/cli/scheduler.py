"""The flag that sends a command's work to a Dask cluster."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nommc.cli.arguments import Parser
from nommc.errors import ClusterError


def add_scheduler(parser: Parser, purpose: str) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help=f"{purpose}: its address, or its scheduler file"
    )


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the cluster, or None without an address."""
    if address is None:
        yield None
        return
    if not address.strip():  # Dask would start a cluster here, which hides an unset variable
        raise ClusterError("--scheduler is empty; give an address such as tcp://host:8786")
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError("--scheduler needs Dask. In nommc's folder, run: pip install '.[dask]'") from None
    try:
        is_file = os.path.isfile(address) or address.endswith(".json")
        client = Client(**{"scheduler_file" if is_file else "address": address}, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
