"""Whether a pair of columns is a series: the one rule that tests and selections share.

The order alone cannot always tell a series from a sorted table. So the rule is a logistic score,
which `python -m benchmarks.fit_series_rule` fits to real and simulated tables of both kinds.
"""

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy, slices
from covaria.data.scaling import unit_rows
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.inference.features import crossed, features_of
from covaria.kernels.cpu.memory import describe_steps, find_memory
from covaria.structure.independent import Shown

REMEMBERS = 2.8
"""A column has memory from so many standard errors. One in 60 shuffled columns gets there."""
INTERCEPT, WEIGHTS = -15.94, np.array([9.75, 1.87, 1.35, 7.63, -6.91, -1.18])
"""These are the fitted log odds of a series, on the `figures` of a pair."""
_CLOSE_CALL = -0.5
"""Above these log odds, a pair that is not taken for a series always keeps both answers."""
_FEW_RUNS, _MANY_RUNS = 10, 30
_CELLS_AT_ONCE = 1 << 20
_KEPT, _GRADED, _STEPWISE = 0.5, 0.2, 0.7
"""A finding is in doubt if each column keeps so much of its memory given the other, unless both are
mere classes. One must turn on so many of its steps, or both must keep so much autocorrelation."""


class Signs:
    """What some columns show along the time."""

    def __init__(self, shown: Shown, timeline: Timeline) -> None:
        self.variables, features, self.is_adjusted, self.classes = shown
        self.timeline = timeline
        self.features, self.present = timeline.in_order(features.values), features.present
        self.memory = np.empty(len(self.features))
        pieces = slices(len(self.memory), _CELLS_AT_ONCE // self.features.shape[2])
        parallel_map(lambda at: find_memory(self.features[at], self.memory[at]), pieces)
        self.has_memory = self.memory > REMEMBERS

    def remembers_among(self, count: int) -> BoolArray:
        """Mark the columns with more memory than chance would give to the best of so many."""
        return np.asarray(self.memory > np.sqrt(REMEMBERS**2 + 2 * np.log(count)))

    @lazy
    def values(self) -> FloatArray:
        if self.variables.kind is not Kind.NUMBER:
            return unit_rows(self.features[:, 0])
        return unit_rows(self.timeline.in_order(self.variables.filled().values))

    @lazy
    def curves(self) -> FloatArray:
        """These may explain another column's memory. A flag of one class stands for them all."""
        if self.classes is None:
            return self.features
        return self.timeline.in_order(features_of(Variables.of_codes(self.classes)).values)

    @lazy
    def levels(self) -> IntArray:
        return 1 + np.count_nonzero(np.diff(np.sort(self.values)), axis=1)

    @lazy
    def is_clock(self) -> BoolArray:
        ticks = unit_rows(self.timeline.in_order(self.timeline.ticks.astype(np.float64)))
        return np.square(self.values @ ticks) > 1 - 1e-5

    @lazy
    def steps(self) -> "Steps":
        is_left = self.is_adjusted and self.timeline.origin is None
        values = unit_rows(self.features[:, 0]) if is_left else self.values
        if self.present is not None:
            values = np.where(self.timeline.in_order(self.present), values, np.nan)
        return Steps(values, self.features)


class Steps:
    """How each column moves from one row to the next."""

    def __init__(self, values: FloatArray, features: FloatArray) -> None:
        k, n = values.shape
        self.sizes, found = np.empty((k, n - 1)), np.empty((7, k))
        """The squared steps, centred and of length 1."""
        describe_steps(values, features, self.sizes, found)
        self.evenness, self.turns, self.runs, steadiness, spread, turning_points, repeats = found
        """The mean step over the root mean square step; the share of steps in the rarer
        direction; and the count of runs of equal values."""
        self.is_formula = repeats > 0.7
        """Most steps repeat the last, as on the axis of a grid or in a smooth function of it."""
        self.texture = np.log1p(spread * np.sqrt(n))
        """How clearly the variogram changes over short lags."""
        self.momentum = np.arcsinh(np.abs(turning_points) / 2)
        """How clearly the count of turning points differs from that of noise."""
        self.freedom = np.maximum(self.turns / 0.02, steadiness / 0.4)
        """This is 0 for a sort key, which runs one way, by steps that are nothing like the last."""


def figures(x: Steps, y: Steps) -> FloatArray:
    """Return (x, y, figure). Past its cap, more of a figure is no further sign of a series.

    A sort leaves small steps between a few leaps, plain noise, keys that run one way, and columns
    that leap at the same rows.
    """
    found = np.broadcast_arrays(
        np.minimum.outer(x.evenness, y.evenness).clip(max=0.7),
        np.add.outer(x.texture, y.texture).clip(max=6.4),
        np.minimum.outer(x.momentum, y.momentum).clip(max=1.5),
        np.minimum.outer(x.freedom, y.freedom).clip(max=1),
        x.sizes @ y.sizes.T,
        np.log(max(x.sizes.shape[1], 100)),
    )
    return np.stack(found, axis=-1)


def _leftover_memory(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Take a curve in each y out of each x's trend. Return the autocorrelation of what is left,
    and the share of the trend's autocovariance that it keeps.
    """
    trend = x[:, :1]
    products, lagged = crossed(trend, y)[:, 0], crossed(trend[..., 1:], y[..., :-1])[:, 0]
    lagged += crossed(trend[..., :-1], y[..., 1:])[:, 0]
    gram = y @ y.swapaxes(1, 2) + 1e-9 * np.eye(y.shape[1])
    slopes = np.einsum("yab,xyb->xya", np.linalg.inv(gram), products)
    before = np.vecdot(trend[..., 1:], trend[..., :-1])
    after = before - np.vecdot(slopes, lagged)
    after += np.einsum("xya,yab,xyb->xy", slopes, y[..., 1:] @ y[..., :-1].swapaxes(1, 2), slopes)
    squares = np.vecdot(trend, trend) - np.vecdot(slopes, products)
    return after / np.maximum(squares, 1e-6), after / np.maximum(before, 1e-6)


def series_odds(x: Signs, y: Signs) -> FloatArray:
    """Give the log odds that each pair is a series; NaN unless both columns have memory."""
    both = np.outer(x.has_memory, y.has_memory)
    if both.any():
        both &= ~(x.is_clock[:, None] | y.is_clock)
    if x.timeline.is_declared or not both.any():
        return np.where(both, np.inf, np.nan)
    if x.timeline.origin is not None:
        odds = np.where(np.minimum.outer(x.steps.runs, y.steps.runs) > _FEW_RUNS, np.inf, -np.inf)
    else:
        odds = INTERCEPT + figures(x.steps, y.steps) @ WEIGHTS
        odds[x.steps.is_formula[:, None] | y.steps.is_formula | np.isnan(odds)] = -np.inf
    return np.where(both, odds, np.nan)


def read_pairs(x: Signs, y: Signs) -> tuple[BoolArray, BoolArray]:
    """Say which pairs are series, and which of the others could be series or subjects."""
    odds = series_odds(x, y)
    is_series, is_open = odds > 0, odds <= 0
    if (rows := is_open.any(axis=1)).any():
        own = _leftover_memory(x.features[rows], y.curves)
        left, kept = np.minimum(
            own, np.swapaxes(_leftover_memory(y.features, x.features[rows]), 1, 2)
        )
        is_graded = np.maximum.outer(x.steps.turns[rows], y.steps.turns) > _GRADED
        is_varied = np.maximum.outer(x.levels[rows], y.levels) > _FEW_RUNS
        is_varied |= np.maximum.outer(x.steps.runs[rows], y.steps.runs) > _MANY_RUNS
        remembers = (kept > _KEPT) & (is_graded | (is_varied & (left > _STEPWISE)))
        is_open[rows] &= remembers | (odds[rows] > _CLOSE_CALL)
    return is_series, is_open
