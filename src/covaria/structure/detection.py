"""Whether a pair of columns is a series: the one rule that tests and selections share."""

import numpy as np

from covaria.basics import BoolArray, FloatArray, lazy
from covaria.data.scaling import unit_rows
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables
from covaria.inference.features import Features
from covaria.inference.products import crossed
from covaria.kernels.cpu.memory import find_memory

REMEMBERS = 2.8
"""An autocorrelation shows memory from so many standard errors."""
_FEW_RUNS = 10


class Signs:
    """What some columns show along the time. `features` are less whatever is held fixed."""

    def __init__(self, variables: Variables, features: Features, timeline: Timeline) -> None:
        self.variables, self.timeline = variables, timeline
        self.features = timeline.in_order(features.values)
        self.has_memory = self.remembers(REMEMBERS)

    def remembers(self, standard_errors: float) -> BoolArray:
        found = np.empty(len(self.features), np.bool_)
        find_memory(self.features, standard_errors, found)
        return found

    @lazy
    def values(self) -> FloatArray:
        if self.variables.kind is not Kind.NUMBER:
            return unit_rows(self.features[:, 0])
        return unit_rows(self.timeline.in_order(self.variables.filled().values))

    @lazy
    def is_clock(self) -> BoolArray:
        ticks = unit_rows(self.timeline.in_order(self.timeline.ticks.astype(np.float64)))
        return np.square(self.values @ ticks) > 1 - 1e-5

    @lazy
    def runs(self) -> FloatArray:
        return 1.0 + np.count_nonzero(np.diff(self.values), axis=1)

    @lazy
    def moves(self) -> BoolArray:
        steps = np.diff(self.features[:, 0])
        sizes = np.abs(steps).mean(axis=1) / np.sqrt(np.mean(steps**2, axis=1) + 1e-300)
        return (np.mean(steps == 0, axis=1) < 0.3) & (sizes > 0.55)


def leftover_memory(x: Signs, y: Signs) -> FloatArray:
    """Find the autocorrelation of each x's trend, once a curve in each y is taken out."""
    trend, curves = x.features[:, :1], y.features
    gram = curves @ curves.swapaxes(1, 2) + 1e-9 * np.eye(curves.shape[1])
    products = crossed(trend, curves)[:, 0]
    slopes = np.einsum("yab,xyb->xya", np.linalg.inv(gram), products)
    squares = np.vecdot(trend, trend) - np.vecdot(slopes, products)
    steps, bends = np.diff(trend), np.diff(curves)
    changes = np.vecdot(steps, steps) - 2 * np.vecdot(slopes, crossed(steps, bends)[:, 0])
    changes += np.einsum("xya,yab,xyb->xy", slopes, bends @ bends.swapaxes(1, 2), slopes)
    return np.where(squares > 1e-6, 1 - changes / (2 * np.maximum(squares, 1e-6)), 0.0)


def read_pairs(x: Signs, y: Signs) -> tuple[BoolArray, BoolArray]:
    both = x.has_memory[:, None] & y.has_memory
    if not both.any():
        return both, both
    if x.timeline.is_declared:
        return both & ~(x.is_clock[:, None] | y.is_clock), both & False
    left = leftover_memory(x, y), leftover_memory(y, x).T
    if x.timeline.origin is not None:
        is_series = np.outer(*(~one.is_clock & (one.runs > _FEW_RUNS) for one in (x, y)))
    else:
        is_series = np.outer(x.moves, y.moves) & (np.maximum(*left) > 0.6)
    return both & is_series, both & ~is_series & (np.minimum(*left) > 0.3)
