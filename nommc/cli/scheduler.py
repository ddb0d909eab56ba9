"""The flag that sends a command's work to a Dask cluster."""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nommc.cli.arguments import Parser, UsageError, at_least
from nommc.cli.terminal import note
from nommc.data.messages import counted
from nommc.errors import ClusterError

FILE_SECONDS = 60
"""For a scheduler that is starting to write its file."""


def add_scheduler(parser: Parser, purpose: str) -> None:
    add = parser.add_argument
    add("--scheduler", metavar="ADDRESS", help=f"{purpose}: its address, or its scheduler file")
    add("--workers", type=at_least(1), metavar="N", help="wait until the cluster has this many")


@contextmanager
def connected(args: argparse.Namespace) -> Iterator[Any]:
    """A client of the cluster, or None without an address."""
    if args.scheduler is None:
        if args.workers:
            raise UsageError("--workers needs --scheduler; on one machine, use --threads")
        yield None
        return
    with _client(args.scheduler) as client:
        wanted = args.workers or 1
        if len(client.nthreads()) < wanted:
            note(f"Waiting for {counted(wanted, 'worker')}.")
            client.wait_for_workers(wanted)
        yield client


def _client(address: str) -> Any:
    if not address.strip():  # Dask would start a cluster here, which hides an unset variable
        raise UsageError("--scheduler is empty; give an address such as tcp://host:8786")
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError:
        raise ClusterError("--scheduler needs Dask. In nommc's folder, run: pip install '.[dask]'") from None
    is_file, deadline = os.path.isfile(address) or address.endswith(".json"), time.monotonic() + FILE_SECONDS
    while is_file and not os.path.isfile(address):
        if time.monotonic() > deadline:
            raise ClusterError(f"no scheduler has written {address} in {FILE_SECONDS} seconds")
        time.sleep(0.1)
    try:
        if is_file:
            return Client(scheduler_file=address, set_as_default=False)
        resolve_address(address)  # a client that fails on this takes a minute to be rid of
        return Client(address, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None
