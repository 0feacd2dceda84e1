"""What columns hold in each class: their means, and values that only seem to be outliers."""

from dataclasses import replace

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.outliers import Guarded
from covaria.data.sources import Reader, Source, View
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Block, Kind
from covaria.inference.directions import class_sums

_LEAST_MEAN = 1e-9
"""This share of the greater mean keeps a fold change finite where one side has only zeros."""


def unguarded(source: Source) -> Source:
    """Take the guard's view off again."""
    return _under_views(source, None)


def guarded_by_class(source: Source, classes: IntArray) -> Source:
    """Make the guard spare the outliers that their class explains."""
    return _under_views(source, classes)


def _under_views(source: Source, classes: IntArray | None) -> Source:
    if isinstance(source, Guarded):
        return source.source if classes is None else _GuardedByClass(source.source, classes)
    if not isinstance(source, View):
        return source
    beneath = _under_views(source.source, classes)
    return source if beneath is source.source else source.over(beneath)


def fills_its_class(is_outlier: BoolArray, labels: IntArray, sizes: IntArray) -> BoolArray:
    """Mark the outliers that are most of their class, and more than one."""
    counts = np.bincount(labels[is_outlier], minlength=len(sizes))
    return np.asarray(is_outlier & ((counts > 1) & (2 * counts > sizes))[labels])


class _GuardedByClass(Guarded):
    def __init__(self, source: Source, classes: IntArray) -> None:
        super().__init__(source, sets_aside=False)
        self.classes = classes

    def on_rows(self, rows: IntArray) -> Source:
        return _GuardedByClass(self.source.on_rows(rows), self.classes[rows])

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        block = read(positions)
        tamed = super().read_through(lambda _: block, positions)
        if not tamed.pulled_in:
            return tamed
        parts, counts, sizes = [], dict(tamed.pulled_in), np.bincount(self.classes)
        for (places, raw), (_, pulled) in zip(block.parts, tamed.parts, strict=True):
            values = pulled.values.copy()
            for at in np.flatnonzero(np.isin(places, list(counts))):
                cells = raw.values[at]
                labels = self.classes[raw.rows[at] if isinstance(raw, SparseVariables) else ...]
                spared = fills_its_class(np.isfinite(cells) & (cells != values[at]), labels, sizes)
                values[at, spared] = cells[spared]
                counts[int(places[at])] -= int(spared.sum())
            parts.append((places, pulled.with_values(values)))
        return replace(tamed, parts=parts, pulled_in={at: n for at, n in counts.items() if n > 0})


def expression(classes: IntArray, block: Block) -> FloatArray:
    """Return (columns, 3, classes): the log2 of a class's mean over that of the rest, and the share
    of rows above zero in the class and in the rest. A negative cell leaves no fold change."""
    found = np.full((3, block.width, classes.max() + 1), np.nan)
    for places, x in block.parts:
        if x.kind is Kind.NUMBER:
            with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
                own = class_sums(x, classes)
                sums, counts, positive = np.stack([own, own.sum(axis=2, keepdims=True) - own], 1)
                means = sums.clip(0) / counts
                means += _LEAST_MEAN * np.fmax(*means)
                means[:, np.fmin.reduce(x.values, axis=1) < 0] = np.nan
                found[:, places] = np.log2(means[0] / means[1]), *(positive / counts)
    return found.swapaxes(0, 1)
