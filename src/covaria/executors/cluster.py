"""Runs jobs on a Dask cluster.

A job travels once, without its tables. Each task is a bundle of items and the pieces that they
read. Everything is part of the graph and nothing is scattered, so the scheduler can make again
whatever a dying worker takes with it.
"""

import io
import pickle
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4
from warnings import catch_warnings, filterwarnings, warn

from covaria.basics import InputError, IntArray, lazy
from covaria.data.in_memory import ArraySource
from covaria.data.sources import Source
from covaria.data.stored import (
    CUTTABLE,
    DaskSource,
    Piece,
    Recipe,
    RemoteSource,
    Stored,
    cut,
    dask_client,
)
from covaria.executors.jobs import Executor, Item, Job, Result, bundles_for, using
from covaria.executors.threads import WAKE_SECONDS, tracked, working
from covaria.messages import Option

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 10.0
"""After this long without a worker, the user hears what the task is waiting for."""
_QUEUED_PER_THREAD = 3
_LAZY_WAVE = 1024
"""Tasks that share a chunk of a Dask array compute it once only if they are submitted together."""
_USUAL_BYTES_PER_THREAD = 2e9
_filtering = threading.Lock()
"""Filters on warnings are process-wide: two callers that overlap would leave one's in place."""


class ClusterError(RuntimeError):
    """A cluster cannot be reached, or failed at its work. The message says what to check."""


@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Jobs go to this client, or to the scheduler at this address."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            Option("client", ...), ' needs Dask: pip install "covaria[dask]"'
        ) from error
    with ExitStack() as stack:
        if isinstance(client, str):
            client = _connect(client)
            stack.callback(client.close)
        elif not isinstance(client, Client) or client.asynchronous:
            raise TypeError(
                "client must be a synchronous dask.distributed.Client or a scheduler's address, "
                f"not {type(client).__name__}"
            )
        if client.status != "running":
            raise ClusterError(f"the Dask client is {client.status}; connect a new one")
        # `client.as_current()` would change Dask's scheduler for the user's other threads too.
        stack.callback(dask_client.reset, dask_client.set(client))
        with using(_Cluster(client)):
            yield


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"{address!r} is not a scheduler's address, such as tcp://host:8786 ({error})"
        ) from None
    except OSError as error:
        raise ClusterError(
            f"no Dask scheduler answers at {address}; check the address, and that "
            "`dask scheduler` is running there"
        ) from error


@dataclass(frozen=True)
class _Cluster(Executor):
    client: Any

    def map(self, job: Job[Item, Result], items: Sequence[Item], label: str) -> Iterator[Result]:
        with _explained():
            threads, bytes_per_thread = self._capacity()
        bundles = bundles_for(job, items, threads, bytes_per_thread)
        results = _Submission(self.client, job, bundles).results()
        for some in tracked(results, len(bundles), label):
            yield from some

    def _capacity(self) -> tuple[int, float]:
        """Threads in all, and the least memory that one has. It waits for a first worker."""
        if not self.client.nthreads():
            self._wait_for_a_worker()
        workers = self.client.scheduler_info()["workers"].values()
        limits = [one["memory_limit"] / one["nthreads"] for one in workers if one["memory_limit"]]
        return _threads_of(self.client), min(limits, default=_USUAL_BYTES_PER_THREAD)

    def _wait_for_a_worker(self) -> None:
        """An adaptive cluster starts one only for a task."""
        task = self.client.submit(int, pure=False)
        try:
            task.exception(PATIENCE_SECONDS)
        except TimeoutError:
            address = self.client.scheduler.address
            warn(f"waiting for a first worker; `dask worker {address}` starts one", stacklevel=1)
            _result_of(task)
        finally:
            task.release()


def _threads_of(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


class _Submission:
    """One job's tasks, submitted in waves, so that neither pieces nor results pile up."""

    def __init__(self, client: Any, job: Job[Any, Any], bundles: list[list[Any]]) -> None:
        self.client, self.job, self.bundles = client, job, bundles
        self.name = uuid4().hex
        self.tables = [table for table, _ in job.needs(bundles[0])] if bundles else []
        self.is_lazy = any(isinstance(table, DaskSource) for table in self.tables)
        self.wave = 0
        self.sent: dict[tuple[int, bytes], Any] = {}
        self.uses = Counter(
            (id(table), positions.tobytes())
            for bundle in (bundles if any(isinstance(t, CUTTABLE) for t in self.tables) else [])
            for table, positions in job.needs(bundle)
        )

    def results(self) -> Iterator[list[Any]]:
        absent = [table for table in self.tables if isinstance(table, (Stored, *CUTTABLE))]
        payload, queue, submitted = _Payload(_pickled(self.job, absent)), deque[Any](), 0
        try:
            with _explained():
                job = self._send(payload)
            for _ in self.bundles:
                with _explained():
                    while len(queue) <= self.wave and submitted < len(self.bundles):
                        self.wave = self._next_wave()
                        queue.extend(self._submit(job, submitted))
                        submitted += self.wave
                    result = _result_of(queue[0])
                queue.popleft().release()
                yield result
        finally:
            for future in queue:  # the scheduler forgets a task that nobody waits for
                future.release()

    def _next_wave(self) -> int:
        """It follows the workers, which an adaptive cluster adds as long as tasks wait."""
        return _LAZY_WAVE if self.is_lazy else _threads_of(self.client) * _QUEUED_PER_THREAD

    def _submit(self, job: Any, first: int) -> list[Any]:
        from dask import delayed

        tasks = []
        for index, bundle in enumerate(self.bundles[first : first + self.wave], first):
            order, inputs = _Order(bundle), []
            for table, positions in self.job.needs(bundle):
                if isinstance(table, DaskSource):
                    tile = table.columns(positions).rechunk(-1)
                    inputs.append(tile.to_delayed(optimize_graph=False)[0, 0])
                elif isinstance(table, CUTTABLE):
                    inputs.append(self._send_once(table, positions))
                elif isinstance(table, Stored):
                    inputs.append(_Payload(_pickled(table.recipe(positions))))
                else:
                    continue  # it came with the job
                order.pieces.append((id(table), positions))
            key = f"covaria-{self.name}", index
            tasks.append(delayed(_work)(job, _Payload(_pickled(order)), *inputs, dask_key_name=key))
        with _large_graphs_allowed():
            return self.client.compute(tasks, priority=-first)

    def _send_once(self, table: Source, positions: IntArray) -> Any:
        key = id(table), positions.tobytes()
        if key not in self.sent:
            self.sent[key] = self._send(_Payload(_pickled(cut(table, positions))))
        self.uses[key] -= 1
        return self.sent[key] if self.uses[key] else self.sent.pop(key)

    def _send(self, payload: "_Payload") -> Any:
        with _large_graphs_allowed():
            return self.client.submit(_keep, payload, key=f"covaria-data-{uuid4().hex}")


def _result_of(future: Any) -> Any:
    while not future.done():
        with suppress(TimeoutError):
            future.exception(WAKE_SECONDS)  # on Windows, a longer wait would not notice Ctrl-C
    return future.result()


class _Payload:
    """A pickle that Dask does not look into, and that stays a pickle between workers."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return _Payload, (self.content,)

    def __sizeof__(self) -> int:
        return len(self.content)

    def open(self) -> Any:
        return pickle.loads(self.content)

    @lazy
    def shared(self) -> Any:
        """Opened once on each worker, so that its tasks share what the job prepares."""
        return self.open()


@dataclass
class _Order:
    bundle: list[Any]
    pieces: list[tuple[int, IntArray]] = field(default_factory=list)


def _keep(payload: _Payload) -> _Payload:
    return payload


def _work(job: _Payload, payload: _Payload, *inputs: Any) -> list[Any]:
    order: _Order = payload.open()
    pieces = [
        Piece(key, positions, _as_source(given))
        for (key, positions), given in zip(order.pieces, inputs, strict=True)
    ]

    def run() -> list[Any]:
        with working():
            return job.shared.run(order.bundle, pieces)

    return Context().run(run)  # a worker in the client's own process could inherit its executor


def _as_source(given: Any) -> Source:
    if not isinstance(given, _Payload):
        return ArraySource(given)
    content: Source | Recipe = given.open()
    return content if isinstance(content, Source) else content()


def _pickled(value: Any, absent: Sequence[Source] = ()) -> bytes:
    """Protocol 5 keeps each array as writeable as it was, which kernels are compiled for."""
    from cloudpickle import Pickler

    keys = set(map(id, absent))

    class Leaving(Pickler):  # type: ignore[misc]
        def reducer_override(self, one: Any) -> Any:
            if id(one) in keys:
                return RemoteSource, (id(one), one.names, one.n_rows)
            return super().reducer_override(one)

    with io.BytesIO() as file:
        try:
            Leaving(file, protocol=5).dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"the measure or the data cannot be sent to the workers ({error}); "
                "make it picklable, or leave out ",
                Option("client", ...),
            ) from error
        return file.getvalue()


@contextmanager
def _large_graphs_allowed() -> Iterator[None]:
    with _filtering, catch_warnings():
        filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def _explained() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except InputError:
        raise
    except KilledWorker as error:
        raise ClusterError(
            "one block of work killed every worker that tried it, most likely for want of memory; "
            "give the workers a higher --memory-limit or fewer threads"
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise ClusterError(
            "the work was cancelled, or the connection to the Dask scheduler was lost"
        ) from error
    except Exception as error:
        cause = error if error.__cause__ is None else error.__cause__
        missing = isinstance(cause, ImportError | pickle.UnpicklingError)
        hint = "; install the same packages on the scheduler and on every worker" * missing
        raise ClusterError(
            f"the Dask cluster failed with {type(error).__name__}: {error}{hint}"
        ) from error
