"""Runs jobs on one GPU, in larger items. The next bundle is copied while this one is worked on."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from covaria.data.in_memory import ArraySource
from covaria.data.on_gpu import GpuSource
from covaria.data.sources import Source
from covaria.data.stored import Piece, Staged
from covaria.executors.jobs import Executor, Item, Job, Result, fetch, using
from covaria.executors.threads import parallel_imap, tracked
from covaria.kernels.cuda.arrays import gpu

SCALE_CELLS = 1 << 18
"""The cells that the GPU works on at once, for each unit of the executor's scale."""
_MOST_SCALE = 128
_BYTES_PER_CELL = 256
"""This allows for copies, sorts and their scratch space."""
_MOST_ITEMS = 16


@contextmanager
def on_gpu() -> Iterator[None]:
    with gpu().session(), using(_Feeder()):
        yield


class _Feeder(Executor):
    is_gpu = True

    def __init__(self) -> None:
        self.device = gpu().device()
        fits = max(1, min(_MOST_SCALE, gpu().free_bytes() // (SCALE_CELLS * _BYTES_PER_CELL)))
        self.scale = 1 << (fits.bit_length() - 1)

    def block_cells(self, on_one_core: float) -> float:
        return min(on_one_core, SCALE_CELLS) * self.scale

    def stage(self, table: Any) -> Any:
        return Staged(ArraySource(table)) if _is_plain(table) and table.size else table

    def map(self, job: Job[Item, Result], items: Sequence[Item], label: str) -> Iterator[Result]:
        if not job.fetches(items):
            return parallel_imap(job, items, label)
        bundles = job.bundle(items, _MOST_ITEMS, self.scale * SCALE_CELLS)
        return chain.from_iterable(tracked(self._run(job, bundles), len(bundles), label))

    def _run(self, job: Job[Item, Result], bundles: list[list[Item]]) -> Iterator[list[Result]]:
        def load(bundle: list[Item]) -> list[Piece]:
            return [replace(one, source=self._moved(one.source)) for one in fetch(job, bundle)]

        with ThreadPoolExecutor(1, "covaria-copies") as copier:
            ahead = copier.submit(load, bundles[0])
            for following, bundle in enumerate(bundles, start=1):
                pieces = ahead.result()
                if following < len(bundles):
                    ahead = copier.submit(load, bundles[following])
                results = job.run(bundle, pieces)
                gpu().wait()
                yield results

    def _moved(self, source: Source) -> Source:
        """An array goes as it is, for the GPU to convert and transpose. Frames need the host."""
        if not (isinstance(source, ArraySource) and _is_plain(source.array)):
            return source
        array = source.array
        if abs(array.strides[0]) < abs(array.strides[1]):
            return GpuSource(gpu().upload_aside(array.T, self.device).T)
        return GpuSource(gpu().upload_aside(array, self.device))


def _is_plain(array: Any) -> bool:
    if type(array) not in (np.ndarray, np.memmap) or array.ndim != 2:
        return False
    return array.dtype.kind in "biuf" and array.itemsize <= 8 and array.dtype.isnative
