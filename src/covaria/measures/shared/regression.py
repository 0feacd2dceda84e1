"""Variables as the noise estimators take them: standardised inputs, and features of outputs."""

from collections.abc import Sequence
from math import ceil, pi, sqrt

import numpy as np

from covaria.basics import FloatArray, InputError
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.noise.design import LEVEL_DISTANCE, Design
from covaria.noise.smoothing import MOST_NEIGHBOURS

_FEW_LEVELS = 8
"""Up to here a column for each level costs little."""
_MOST_CODED = 4
"""Each category that stays a column of codes doubles the searches for a row of a rare level."""
_MOST_TIES = 200_000_000
_LEAST_QUARTILE_RANGE = 0.65
"""In standard deviations. A normal variable has 1.35, and a lognormal one with sigma 1 has 0.67."""
_KERNEL_REACH = 5.5
"""exp(-d^2) is below 1e-13 from here on."""


def standardised(columns: FloatArray) -> FloatArray:
    """(n, d) columns with mean 0 and mean square 1; a constant one becomes zeros."""
    return np.ascontiguousarray(unit_rows(np.ascontiguousarray(columns.T)).T) * sqrt(len(columns))


def deviations(columns: FloatArray, standard: FloatArray) -> FloatArray:
    """What `standardised` divided by, found without squaring the data; 0 for a constant column."""
    half_range = columns.max(axis=0) / 2 - columns.min(axis=0) / 2
    return half_range / np.maximum(np.ptp(standard, axis=0) / 2, 0.5)


def evened_out(variable: Variables) -> Variables:
    """Add its normal scores to each coordinate whose spread lies in its tails.

    Without them its bulk would be nearly one point beside the other inputs; with them alone, its
    tails would be. The sum rises with the value, so the noise stays the same.
    """
    from scipy.special import ndtri

    def lies_in_tails(values: FloatArray) -> bool:
        low, high = np.quantile(values, [0.25, 0.75])
        return bool(0 < high - low < _LEAST_QUARTILE_RANGE * values.std())

    if variable.kind is Kind.CATEGORY:
        return variable
    columns = variable.coordinates().copy()
    for column in columns.T:
        distinct, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        distinct = distinct / (np.abs(distinct).max() or 1.0)  # so that squares cannot overflow
        if lies_in_tails(distinct) or lies_in_tails(distinct[levels]):
            scores = ndtri((counts.cumsum() - counts / 2) / len(column))[levels]
            column[:] = scores + standardised(column[:, None])[:, 0]
    return Variables(variable.kind, columns.reshape(variable.values.shape))


def input_points(variable: Variables) -> tuple[FloatArray, float]:
    """A complete variable's coordinates on the common scale, and their rounding error."""
    raw = variable.coordinates()
    if variable.kind is Kind.CATEGORY:
        return raw * LEVEL_DISTANCE, 0.0
    points = standardised(raw)
    varying = points.any(axis=0)
    if varying.any():
        raw, points = raw[:, varying], points[:, varying]
    # A grid such as 1000.1, 1000.2 is uneven in its last bits. Whole numbers are exact.
    inexact = (raw != np.rint(raw)).any(axis=0) & points.any(axis=0)
    sizes = np.abs(points).max(axis=0)
    sizes[inexact] += np.abs(raw).max(axis=0)[inexact] / deviations(raw, points)[inexact]
    return points, 4 * float(np.finfo(np.float64).eps * sizes.sum())


def design_of(variables: Sequence[Variables], keep_spacing: bool = False) -> Design:
    if not keep_spacing and (len(variables) > 1 or variables[0].kind is Kind.VECTOR):
        variables = list(map(evened_out, variables))
    levels = {
        place: len(np.unique(variable.values))
        for place, variable in enumerate(variables)
        if variable.kind is Kind.CATEGORY and not keep_spacing
    }
    by_levels = sorted(levels, key=levels.__getitem__, reverse=True)
    coded = [place for place in by_levels[:_MOST_CODED] if levels[place] > _FEW_LEVELS]
    columns = [(variables[place].values.T * LEVEL_DISTANCE, 0.0) for place in coded]
    columns += [input_points(one) for place, one in enumerate(variables) if place not in coded]
    points, slacks = zip(*columns, strict=True)
    design = Design(np.hstack(points), sum(slacks), tuple(levels[place] for place in coded))
    if coded and len(variables) > 1 and len(design.sites) * max(design.levels) > _MOST_TIES:
        _refuse_endless_ties(design)
    return design


def _refuse_endless_ties(design: Design) -> None:
    """A row of a rare level is as near to all other levels, unless other inputs tell them apart."""
    cells = Design(design.sites[:, : design.coded]).site_of_row
    rare = np.count_nonzero(np.bincount(cells, design.counts)[cells] <= MOST_NEIGHBOURS)
    others = design.sites[:, design.coded :]
    distinct = len(Design(others).sites) if others.size else 1
    if rare * min(len(design.sites) / distinct, max(design.levels)) > _MOST_TIES:
        raise InputError(
            f"a category has {max(design.levels):,} levels on {design.n:,} rows, and no other "
            "input says which of them are neighbours; merge its rare levels"
        )


def output_columns(variable: Variables) -> FloatArray:
    """Centred columns whose sample variances add up to 1."""
    raw = variable.coordinates()
    columns = raw - raw.mean(axis=0) if variable.kind is Kind.CATEGORY else standardised(raw)
    return with_unit_variance(columns)


def with_unit_variance(centred: FloatArray) -> FloatArray:
    return centred * sqrt((len(centred) - 1) / np.vdot(centred, centred))


def gaussian_features(y: FloatArray) -> FloatArray:
    """Columns f with |f_i - f_j|^2 / 2 = 1 - exp(-(y_i - y_j)^2), to about 1e-12.

    They are the trapezoid rule for the kernel's Fourier integral, whose error falls as fast as
    the kernel itself. Closing gaps that the kernel cannot cross keeps heavy tails cheap.
    """
    order = np.argsort(y)
    closed = np.empty_like(y)
    closed[order] = np.r_[0.0, np.minimum(np.diff(y[order]), _KERNEL_REACH).cumsum()]
    step = 2 * pi / (closed.max() + _KERNEL_REACH)
    frequencies = step * np.arange(1, ceil(2 * _KERNEL_REACH / step))
    amplitudes = np.sqrt(step / sqrt(pi) * np.exp(-(frequencies**2) / 4))
    turns = np.broadcast_to(np.exp(1j * step * closed)[:, None], (len(y), len(frequencies)))
    return (np.cumprod(turns, axis=1) * amplitudes).view(np.float64)
