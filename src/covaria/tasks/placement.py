"""Where a task runs: on threads, on a Dask cluster or on a GPU."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, TypeVar

from covaria.basics import InputError
from covaria.checks import check_choice
from covaria.data.inputs import is_on_gpu
from covaria.executors.threads import running
from covaria.measures.protocol import Measure
from covaria.messages import Option

Device = Literal["cpu", "cuda"] | None
Chosen = TypeVar("Chosen", bound=Measure[Any])


def place(
    measure: Chosen,
    data: Sequence[Any],
    n_jobs: int | None,
    progress: bool | None,
    device: Device,
    client: Any = None,
) -> tuple[Chosen, AbstractContextManager[None]]:
    """The measure's form for the device, and the context in which to run the task."""
    threads = running(n_jobs, progress)
    if device is None:
        device = "cuda" if any(map(is_on_gpu, data)) else "cpu"
    if device == "cpu":
        if client is None:
            return measure, threads
        from covaria.executors.cluster import on_cluster

        if any(map(is_on_gpu, data)):
            raise InputError(
                Option("client", ...), " cannot take arrays on a GPU; copy them to the host first"
            )
        return measure, _both(threads, on_cluster(client))
    check_choice("device", device, ("cpu", "cuda"))
    if client is not None:
        raise InputError("a task runs on a GPU or on a cluster, not both; choose one")
    from covaria.executors.gpu import on_gpu
    from covaria.measures.devices import for_gpu

    # CuPy's device and stream belong to a thread, and one thread keeps a GPU busy.
    return for_gpu(measure), _both(running(1, progress), on_gpu())


@contextmanager
def _both(
    outer: AbstractContextManager[None], inner: AbstractContextManager[None]
) -> Iterator[None]:
    with outer, inner:
        yield
