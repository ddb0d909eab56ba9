"""The workers of one fit: how the client calls them, and what each keeps between calls."""

from __future__ import annotations

import asyncio
import secrets
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from nommc.cluster.mesh import Lost, Mesh
from nommc.errors import ClusterError, ScriptError
from nommc.runtime.optimise import Abandoned, Stopped

T = TypeVar("T")

POLL_SECONDS = 1
"""Between looks at whether the workers, or their client, are still there."""
PATIENCE_SECONDS = 600
"""For a first worker, which may be waiting in a queue of jobs."""
REPLACEMENT_SECONDS = 10
"""For a lost worker to be started again, before the others go on without it."""


class Member:
    """One worker's part in a fit."""

    def __init__(self, mesh: Mesh, threads: int) -> None:
        self.mesh, self.threads = mesh, threads
        self.thread = ThreadPoolExecutor(1, "nommc")
        self.fields: dict[str, Any] = {}
        """Tokens that are being read."""
        self.pieces: list[Any] = []
        """Tokens and states that are not yet with the worker that samples them."""
        self.shard: Any = None


_members: dict[tuple[str, int], Member] = {}
_watches: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class _Reply:
    value: Any = None
    error: Exception | None = None


async def _join(name: str, rank: int, addresses: list[str], threads: int | None, dask_worker: Any) -> _Reply:
    async def watch() -> None:
        # Dask drops the data of a client that has gone, and so tells when the memory can be freed.
        while (name, rank) in _members and f"{name}-{rank}" in dask_worker.data:
            await asyncio.sleep(POLL_SECONDS)
        await _leave(name, rank)

    mesh = Mesh(dask_worker, name, rank, addresses)
    _members[name, rank] = Member(mesh, threads or dask_worker.state.nthreads)
    _watches.add(task := asyncio.create_task(watch()))
    task.add_done_callback(_watches.discard)
    return _Reply()


async def _leave(name: str, rank: int) -> _Reply:
    if member := _members.pop((name, rank), None):
        member.mesh.close()
        member.thread.shutdown(wait=False)
    return _Reply()


async def _serve(name: str, rank: int, work: Callable[..., Any] | None, arguments: Sequence[Any]) -> _Reply:
    """Work runs on a thread of its own, so that the worker goes on carrying messages."""
    if (member := _members.get((name, rank))) is None or member.mesh.closed:
        return _Reply(error=Lost("a worker has failed, or was started again"))
    try:
        if work is None:
            await member.mesh.connect()
            return _Reply()
        return _Reply(await asyncio.wrap_future(member.thread.submit(work, member, *arguments)))
    except Exception as error:
        if not isinstance(error, Lost) and error.__class__.__module__.split(".")[0] != "nommc":
            error.add_note(f"On the worker:\n{traceback.format_exc()}")
        return _Reply(error=error)


def check_client(client: Any) -> None:
    if not any(kind.__module__ == "distributed.client" for kind in type(client).__mro__):
        raise ScriptError(f"client must be a dask.distributed.Client, not {client!r:.60}")
    if client.asynchronous:
        raise ScriptError("client must be an ordinary Dask client, not an asynchronous one")
    if not is_open(client):
        raise ClusterError("the Dask client is closed")


def is_open(client: Any) -> bool:
    return bool(client.status == "running")


def workers_of(client: Any, hoped: int = 1, stopped: Stopped = lambda: False) -> list[str]:
    check_client(client)
    start = time.monotonic()
    while len(found := sorted(client.nthreads())) < hoped:
        waited = time.monotonic() - start
        if found and waited > REPLACEMENT_SECONDS:
            break
        if stopped():
            raise Abandoned
        if waited > PATIENCE_SECONDS:
            raise ClusterError(f"the cluster has had no worker for {PATIENCE_SECONDS} seconds")
        time.sleep(POLL_SECONDS / 10)
    return found


class Team:
    def __init__(self, client: Any, addresses: list[str], threads: int | None) -> None:
        self.client, self.addresses, self.size = client, addresses, len(addresses)
        self.name = f"nommc-{secrets.token_hex(8)}"
        self._present = set(addresses)
        self._leases = self._wait(self._lease)
        self._call(_join, [(addresses, threads)] * self.size)
        self._call(_serve, [(None, ())] * self.size)

    def ask(self, work: Callable[..., T], *arguments: Any) -> list[T]:
        """`work(member, *arguments)` on every worker."""
        return self.ask_each(work, [arguments] * self.size)

    def ask_each(self, work: Callable[..., T], arguments: Sequence[Sequence[Any]]) -> list[T]:
        return self._call(_serve, [(work, each) for each in arguments])

    def close(self) -> None:
        with suppress(Lost, ClusterError, OSError):
            check_client(self.client)
            self._present = set(self.client.nthreads())
            self._call(_leave, [()] * self.size)
        self._leases = []

    async def _lease(self, rank: int) -> Any:
        try:
            return await self.client.scatter({f"{self.name}-{rank}": 0}, [self.addresses[rank]], direct=False)
        except KeyError:
            raise Lost(f"the worker {self.addresses[rank]} has left the cluster") from None

    def _call(self, function: Callable[..., Any], arguments: Sequence[Sequence[Any]]) -> list[Any]:
        async def call(rank: int) -> _Reply:
            address = self.addresses[rank]
            try:
                replies = await self.client.run(
                    function, self.name, rank, *arguments[rank], workers=[address]
                )
            except OSError as error:
                raise Lost(f"the worker {address} did not answer") from error
            except ImportError as error:
                raise ClusterError(f"the worker {address} needs this version of nommc: {error}") from None
            return replies[address]  # type: ignore[no-any-return]

        replies = self._wait(call)
        # A worker that fails drops its connections, so the others may report no more than that.
        for error in sorted((r.error for r in replies if r.error), key=lambda error: isinstance(error, Lost)):
            raise error
        return [reply.value for reply in replies]

    def _wait(self, call: Callable[[int], Awaitable[T]]) -> list[T]:
        async def everyone() -> list[T]:
            calls = [
                asyncio.ensure_future(call(rank))
                for rank, at in enumerate(self.addresses)
                if at in self._present
            ]
            try:
                while calls:
                    done, pending = await asyncio.wait(
                        calls, timeout=POLL_SECONDS, return_when="FIRST_EXCEPTION"
                    )
                    results = [each.result() for each in calls if each in done]
                    if not pending:
                        return results
                    if gone := self._present - set(await self.client.nthreads()):
                        raise Lost(f"the worker {min(gone)} has left the cluster")
                return []
            finally:
                for each in calls:
                    each.cancel()
                await asyncio.gather(*calls, return_exceptions=True)

        check_client(self.client)
        waiting = asyncio.run_coroutine_threadsafe(everyone(), self.client.loop.asyncio_loop)
        try:
            while True:
                with suppress(TimeoutError):
                    waiting.exception(POLL_SECONDS)
                    break
                check_client(self.client)
            return waiting.result()
        except OSError as error:
            raise Lost(f"a worker did not answer: {error}") from None
        finally:
            waiting.cancel()
