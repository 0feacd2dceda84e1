"""A table's columns as a result's test saw them: outliers pulled in, and covariates taken out."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.data.inputs import as_source
from covaria.data.outliers import guarded, pulled
from covaria.data.sources import Source
from covaria.data.variables import Kind, Variables
from covaria.figures.panels import Axis
from covaria.inference.survival import martingale_features
from covaria.tasks.effects.following import rows_of
from covaria.tasks.results import Result
from covaria.text import counted, some


class AsTested:
    def __init__(self, result: Result, data: Any, **about_rows: Any) -> None:
        """The result's own fit of the covariates serves, unless they are given anew."""
        self.source, self.is_guarded = as_source(data), bool(result.pulled_in)
        self.held_fixed = [*result.given, *result.strata]
        self.about_rows = [*self.held_fixed, *result.event]
        """The names that belong to the rows, and so to neither axis."""
        self.fitted = rows_of(result, self.source, **about_rows)
        self.rows = slice(None) if self.fitted.kept is None else self.fitted.kept

    def titled(self, title: str) -> str:
        return titled(title, self.held_fixed)

    def named(self, name: Hashable) -> Axis:
        return self.axis(self.source.named([name])[0], 0)

    def axis(self, source: Source, position: int) -> Axis:
        """A category stays as it is: it is set against what is left of a number."""
        axis = self._guarded(source, position)
        return self._left_of(axis) if self.held_fixed and axis.levels is None else axis

    def target(self, source: Source, position: int) -> Axis:
        if (events := self.fitted.events) is None:
            return self.axis(source, position)
        times = original(source, position).values[self.rows]
        left, known = np.full(len(times), np.nan), ~np.isnan(times)
        # A row without a time is at risk at no event, so it changes no other's residual.
        times = np.where(known, times, np.nanmin(times) - 1)
        features = martingale_features(times, events & known, self.fitted.adjustment)
        left[known] = features.values[0, 0, known]
        remark = "(above 0: outlasted\nwhat was expected)"
        return Axis(source.names[position], left, remark=remark, is_residual=True)

    def pair(self, x: Axis, y: Axis) -> tuple[Axis, Axis]:
        """If both are categories, the second becomes a flag for its commonest level."""
        if not self.held_fixed or x.levels is None or y.levels is None:
            return x, y
        known = ~np.isnan(y.values)
        code = int(np.bincount(y.values[known].astype(np.int64), minlength=1).argmax())
        flag = np.where(known, y.values == code, np.nan)
        return x, self._left_of(Axis(f"{y.name} is {y.levels[code]}", flag))

    def numbers(self, source: Source) -> Source:
        """Give the columns for a linear score. A constant, or 3 levels or more, leaves only NaN."""
        if not self.held_fixed:
            return guarded(source) if self.is_guarded else source
        axes = (self._guarded(source, at) for at in range(len(source.names)))
        values = [
            one.values * (np.nan if one.levels and (one.values > 1).any() else 1.0) for one in axes
        ]
        return as_source(self._residuals(np.array(values)).T)

    def _guarded(self, source: Source, position: int) -> Axis:
        axis = original(source, position)
        axis = replace(axis, values=axis.values[self.rows])
        if not self.is_guarded or axis.levels is not None:
            return axis
        numbers, counts = pulled(Variables(Kind.NUMBER, axis.values[None]))
        remark = f"(◇ {counted(counts[0], 'outlier')} pulled in)" if counts else ""
        is_moved = np.abs(numbers.values[0] - axis.values) > 0
        return replace(axis, values=numbers.values[0], remark=remark, is_moved=is_moved)

    def _left_of(self, axis: Axis) -> Axis:
        """With its mean put back, what is left is on the column's own scale."""
        left = self._residuals(axis.values[None])[0]
        left += np.mean(axis.values, where=np.isfinite(left)) if np.isfinite(left).any() else 0
        remark = "\n".join(filter(None, ["(adjusted)", axis.remark]))
        return replace(axis, values=left, remark=remark, is_residual=True)

    def _residuals(self, values: FloatArray) -> FloatArray:
        """Each row keeps its own units."""
        present = np.isfinite(values)
        values = np.where(present, values, 0.0)
        means = values.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1), 1)[:, None]
        centred = (values - means) * present
        scales = np.abs(centred).max(axis=1, keepdims=True)
        varies, left = scales[:, 0] > 0, np.full(values.shape, np.nan)
        if varies.any():
            rows = None if present[varies].all() else present[varies]
            left[varies] = self.fitted.adjustment.refined(centred[varies] / scales[varies], rows)[0]
        return np.where(present, left * scales, np.nan)


def titled(title: str, held_fixed: Sequence[Hashable]) -> str:
    return f"{title}, with {some(held_fixed, 4)} held fixed" if held_fixed else title


def original(source: Source, position: int) -> Axis:
    """Measures see a category as codes and a date as seconds; a reader needs the originals."""
    variable, cells = source.variable(np.array([position])), source.cells(position)
    axis = Axis(source.names[position], variable.values[0])
    if cells is not None and cells.dtype.kind == "M":
        return replace(
            axis, values=(cells - np.datetime64(0, "s")) / np.timedelta64(1, "D"), is_date=True
        )
    if variable.kind is Kind.NUMBER and (cells is None or cells.dtype.kind != "b"):
        return axis
    codes, rows, dense = np.unique(axis.values, return_index=True, return_inverse=True)
    levels = [f"{code:g}" for code in codes] if cells is None else list(map(str, cells[rows]))
    return replace(axis, values=np.where(np.isnan(axis.values), np.nan, dense), levels=levels)
