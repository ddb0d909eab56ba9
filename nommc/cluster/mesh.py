"""Messages from worker to worker, over Dask's own connections, with its addresses and its security."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np

from nommc.cluster import sparse


class Lost(Exception):
    """A worker has died or cannot be reached."""


class Mesh:
    """One worker's end. It is made and closed on the worker's event loop, and used from another thread."""

    def __init__(self, worker: Any, name: str, rank: int, addresses: Sequence[str]) -> None:
        self.worker, self.name, self.rank, self.addresses = worker, name, rank, addresses
        self.size = len(addresses)
        self.peers = [(rank + step) % self.size for step in range(1, self.size)]
        self.sent = 0
        """Bytes so far."""
        self._loop, self.closed = asyncio.get_running_loop(), False
        self._inboxes: dict[int, SimpleQueue[Sequence[bytes] | None]] = {p: SimpleQueue() for p in self.peers}
        self._outboxes: dict[int, asyncio.Queue[Sequence[bytes]]] = {p: asyncio.Queue() for p in self.peers}
        self._writers: list[asyncio.Task[None]] = []
        worker.handlers[name] = self._listen

    async def connect(self) -> None:
        """To every peer, so that each hears at once of any other's death."""
        from distributed.comm import connect

        async def reach(peer: int) -> None:
            comm = await connect(self.addresses[peer], **self.worker.connection_args)
            await comm.write({"op": self.name, "sender": self.rank, "reply": False})
            self._writers.append(asyncio.create_task(self._write(comm, self._outboxes[peer])))

        try:
            await asyncio.gather(*map(reach, self.peers))
        except OSError as error:
            raise Lost(f"{self.addresses[self.rank]} cannot reach another worker: {error}") from None

    async def _write(self, comm: Any, outbox: asyncio.Queue[Sequence[bytes]]) -> None:
        try:
            while not self.closed:
                await comm.write(await outbox.get())
        except OSError:
            pass
        finally:
            comm.abort()
            self.close()

    async def _listen(self, comm: Any, sender: int) -> None:
        try:
            while True:
                self._inboxes[sender].put(await comm.read())
        except OSError:
            pass
        finally:
            self.close()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.worker.handlers.pop(self.name, None)
        for writer in self._writers:
            writer.cancel()
        for inbox in self._inboxes.values():
            inbox.put(None)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Around work that peers wait for: if it fails here, they stop waiting."""
        try:
            yield
        except BaseException:
            self._loop.call_soon_threadsafe(self.close)
            raise

    def send(self, peer: int, *parts: bytes) -> None:
        if self.closed:
            raise self._lost()
        self.sent += sum(map(len, parts))
        self._loop.call_soon_threadsafe(self._outboxes[peer].put_nowait, parts)

    def receive(self, peer: int) -> Sequence[bytes]:
        parts = None if self.closed else self._inboxes[peer].get()
        if parts is None:
            raise self._lost()
        return parts

    def _lost(self) -> Lost:
        return Lost(f"{self.addresses[self.rank]} lost its connection to another worker")

    def reduce(self, table: np.ndarray, rows: Sequence[np.ndarray]) -> None:
        """Leaves each worker with the sum over all of its own rows, and with zeros in the others."""
        for peer in self.peers:
            self.send(peer, sparse.pack(table, rows[peer], clear=True))
        for peer in reversed(self.peers):
            sparse.add(table, rows[self.rank], *self.receive(peer))

    def gather(self, table: np.ndarray, rows: Sequence[np.ndarray]) -> None:
        """Gives every worker each one's own rows."""
        own = sparse.pack(table, rows[self.rank]) if self.peers else b""
        for peer in self.peers:
            self.send(peer, own)
        for peer in reversed(self.peers):
            table[rows[peer]] = 0
            sparse.add(table, rows[peer], *self.receive(peer))

    def add_up(self, table: np.ndarray) -> None:
        """Leaves every worker with the sum over all. Integers add up alike in any order."""
        table = np.atleast_1d(table)
        rows = np.array_split(np.arange(len(table)), self.size)
        self.reduce(table, rows)
        self.gather(table, rows)
