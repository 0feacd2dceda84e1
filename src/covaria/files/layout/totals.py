"""Rows that sum up others: those that say so, and whose numbers agree."""

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray
from covaria.files.grid import Grid, matching
from covaria.files.options import Column

_TOTAL = r"(?i)\b((sub|zwischen|gesamt)?(total[es]?|sums?|summe|ergebnis)|(ins)?gesamt|totaal)\b"
_TOTAL += r"|^\s*([合总總小][计計]|[합총소]계)\s*$"
_MEAN = r"(?i)\b(average|avg|mean)\b"
_STATISTIC = r"(?i)^\s*(s\.?d|st\.?d\.? ?(dev|ev)?|sem?|var|median|min|max|n|count)\.?:?\s*$"
_COLUMNS, _LABEL_COLUMNS, _SPAN = 20, 5, 30


def find_totals(grid: Grid, columns: list[Column]) -> BoolArray:
    total, mean, statistic, agrees = np.zeros((4, len(grid.cells)), np.bool_)
    labels = np.zeros(len(grid.cells), np.uint64)
    for text, column in zip(grid.cells, columns[:_LABEL_COLUMNS], strict=False):
        if column.series.dtype == pl.String or column.series.has_nulls():
            found = [matching(text, label) for label in (_TOTAL, _MEAN, _STATISTIC)]
            total, mean, statistic = total | found[0], mean | found[1], statistic | found[2]
            labels += text.hash().to_numpy() * (found[0] | found[1])
    numeric = [one.series for one in columns if one.series.dtype.is_numeric()][:_COLUMNS]
    if not len(rows := np.flatnonzero(total | mean)) or not numeric:
        return agrees
    values = np.column_stack([one.cast(pl.Float64).to_numpy() for one in numeric])
    values[np.isinf(values)] = np.nan
    # A statistic's label is an ordinary one, unless it stands in a run below a total or a mean.
    for row in np.flatnonzero(statistic).tolist():
        statistic[row] = row > 0 and (total[row - 1] or mean[row - 1] or statistic[row - 1])
    data = np.where((total | mean | statistic)[:, None], np.nan, values)
    from_top = np.pad(data, ((1, 0), (0, 0)), constant_values=np.nan)
    sums, counts = np.nancumsum(from_top, 0), np.cumsum(from_top == from_top, 0)
    # A row covers those up or down to another such row or to an end, or else all of them.
    stops, written = np.r_[0, rows, len(data)], values[rows]
    reaches = [*range(-min(len(rows), _SPAN), min(len(rows), _SPAN) + 1), -len(stops), len(stops)]
    spans = [(rows, stops.take(np.arange(len(rows)) + 1 + one, mode="clip")) for one in reaches]
    tolerance, half = _tolerance(written), np.isfinite(written).sum(axis=1) / 2
    # Any one of a column of large IDs lies within a thousandth of their mean.
    spreads = np.ma.masked_invalid(data).std(axis=0).filled(0)
    mean_tolerance = _tolerance(written, 10 * spreads)
    for start, end in [*spans, (rows * 0, rows * 0 + len(data))]:
        sizes = np.where(counts[end] != counts[start], counts[end] - counts[start], np.nan)
        means = (sums[end] - sums[start]) / sizes
        as_sums = (abs(means * abs(sizes) - written) <= tolerance) & total[rows, None]
        as_means = (abs(means - written) <= mean_tolerance) & mean[rows, None]
        # Beside sums, a row of totals may hold rates and other things.
        is_telling = as_sums & (abs(sizes) > 2) & (abs(written) >= 10)
        agrees[rows] |= ((as_sums | as_means).sum(axis=1) > half) | is_telling.any(axis=1)
    # A level such as "total cholesterol" agrees now and then by chance.
    which = np.unique(labels[rows], return_inverse=True)[1]
    agrees[rows] &= (np.bincount(which, agrees[rows]) > np.bincount(which) / 2)[which]
    if agrees.any() and statistic.any():
        written = values[statistic]
        is_one = (abs(_statistics(data)[:, None] - written) <= _tolerance(written)).any(axis=0)
        agrees[statistic] = is_one.sum(axis=1) > np.isfinite(written).sum(axis=1) / 2
    return agrees


def _tolerance(written: FloatArray, largest: FloatArray | float = np.inf) -> FloatArray:
    """Allow for the rounding of the row itself, and of the numbers that went into it."""
    last_digit = 10.0 ** -np.argmax([written.round(at) == written for at in range(16)], axis=0)
    return np.maximum(last_digit / 2, 1e-3 * np.minimum(abs(written), largest))


def _statistics(data: FloatArray) -> FloatArray:
    cells = np.ma.masked_invalid(data)
    count, deviation = cells.count(0), cells.std(0, ddof=1)
    spreads = [deviation, deviation**2, deviation / np.ma.sqrt(count), cells.std(0)]
    places = [np.ma.median(cells, 0), cells.min(0), cells.max(0)]
    return np.ma.array([count, *places, *spreads]).filled(np.nan)
