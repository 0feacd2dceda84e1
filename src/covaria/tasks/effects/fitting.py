"""The effect of each column on a target: one fit for each, read with the rows' structure."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, IntArray, lazy
from covaria.data.names import find_columns
from covaria.data.usable import reasons_to_skip
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Doubts, OutliersLeftOut, Remark
from covaria.executors.threads import parallel_map
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates
from covaria.inference.curves import Design, Fit
from covaria.structure import Panel, Structure
from covaria.structure.intervals import Intervals
from covaria.tasks.asking import Asked, asking
from covaria.tasks.batches import Batch
from covaria.tasks.effects.columns import Column
from covaria.tasks.effects.reading import Points, read_effect
from covaria.tasks.effects.results import Effect, Effects, Scale
from covaria.tasks.options import Duplicates, Switch
from covaria.tasks.question import column_names, no_usable_column
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.structured import Structured
from covaria.tasks.tables.against_target import check_target
from covaria.tasks.tables.classes import unguarded
from covaria.text import excerpt, some

MOST_CLASSES = 30
_MOST_LEVELS, _LEAST_LEVELS, _LEVEL_CELLS = 250, 30, 1 << 23
"""A category keeps as many of its commonest levels as fit into so many cells."""
_FEW_RUNS = 16
_FIRST = np.zeros(1, np.int64)
_SPREAD_TRIES = 20
"""A change of spread is a second look at a column, so it needs this much more evidence."""


def effects(
    X: Any,
    y: Any,
    columns: Iterable[Hashable] | None = None,
    *,
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
    given: Any = None,
    event: Any = None,
    event_value: Any = None,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Effects:
    """Say how much y changes with each column, in y's own units, and in what shape.

    A flag's effect is 1 against 0. That of a rising or falling number is its 90th percentile
    against its 10th. Otherwise it is the highest against the lowest. Each column is fitted on its
    own, beside the covariates, on the rows that it has.

    Parameters
    ----------
    X : table
        As in `screen`.
    y : name or data
        One column. Against a flag or classes the estimates are rates, and with `event` they are
        hazard ratios.
    columns : names, optional
        The columns to fit, in the order to list them. By default all, with the largest first.
    given, strata : name, list of names, or data, optional
        Each curve is then the mean that y would have if all rows had one value of the column, and
        kept their own covariates.
    guard : {"auto", True, False}
        Whether to leave out stray cells and sentinels. Many outliers that differ stay as they are.
    serial, time, clusters
        As in `screen`. They widen the intervals as far as series or subjects call for.
    min_rows, categorical, layer, event, event_value, duplicates, n_jobs, progress
        As in `screen`.

    Returns
    -------
    Effects
        `result[name]` has a column's `shape`, `effect` and `sentence()`; `result.curve(name)` has
        its curve.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> dose, noise = rng.integers(0, 2, 400), rng.normal(size=400)
    >>> print(effects({"dose": dose, "gain": 3 * dose + noise}, "gain")["dose"].sentence())
    gain rises by 3.11 (95% interval 2.91 to 3.31), from -0.09 to 3.01, as dose goes from 0 to 1.
    """
    with asking(locals() | {"measure": None}) as asked:
        names = asked.question.candidates.names
        positions = range(len(names)) if columns is None else find_columns(names, columns).tolist()
        return effects_of(asked, list(dict.fromkeys(positions)), min_rows, columns is None)


def effects_of(
    asked: Asked,
    positions: Sequence[int],
    min_rows: int | None = None,
    by_size: bool = False,
    keeps_rows: bool = False,
) -> Effects:
    """Fit the candidates at these positions, of a question that is already open."""
    if not positions:
        raise InputError("name at least one column to fit")
    question, names = asked.question, asked.question.candidates.names
    fitter = _Fitter(asked, rows_needed(min_rows, asked.n_rows, asked.chosen.measure), keeps_rows)
    each = dict(zip(positions, parallel_map(fitter.fit, positions, "Fitting"), strict=True))
    skipped = {names[at]: one for at, one in each.items() if isinstance(one, str)}
    found = {names[at]: one for at, one in each.items() if isinstance(one, _Found)}
    if not found:
        raise no_usable_column(skipped)
    if by_size:
        found = dict(sorted(found.items(), key=lambda item: _rank(item[1].effects[0])))
    return Effects(
        target=fitter.name,
        scale=fitter.scale,
        by_column={name: one.effects for name, one in found.items()},
        skipped=skipped,
        decisions=(*fitter.decisions(found), *question.rows.decisions(), *question.decisions),
    )


def _rank(one: Effect) -> tuple[bool, bool, float]:
    size = np.log(one.effect) if one.scale == "hazard" else one.effect
    return not one.clear, not one.doubtful, -abs(size)


def _either(as_rows: Effect, as_series: Effect, x: Variables) -> Effect:
    """Where the data cannot tell, a series' interval is the safe one. But along a column that
    seldom changes, as in a trial sorted by its arms, that interval would say nothing at all."""
    shown = as_series if x.changes().item() > _FEW_RUNS else as_rows
    is_doubtful = as_rows.clear and not as_series.clear
    return replace(shown, clear=shown.clear and not is_doubtful, doubtful=is_doubtful)


@dataclass(frozen=True)
class _Found:
    effects: tuple[Effect, ...]
    is_structured: bool
    is_cut: bool


class _Fitter:
    def __init__(self, asked: Asked, min_rows: int, keeps_rows: bool) -> None:
        self.question = question = asked.question
        self.keeps_rows, self.remarks = keeps_rows, list[Decision]()
        assert question.targets is not None
        if len(question.targets.names) != 1:
            raise InputError("effects need a target of one column; fit each in turn")
        self.measure, self.min_rows = asked.chosen.measure, min_rows
        self.ys = check_target(question.y, self.measure, min_rows).batches[0]
        self.null, self.source = asked.testing().null, unguarded(question.candidates)
        targets = unguarded(question.targets)
        self.name = column_names(targets, "y")[0]
        self.y = Column.of(targets, 0, targets.variable(_FIRST), question.is_guarded)
        self.outcomes: dict[Any, FloatArray] = {None: self.y.values}
        self.scale: Scale = "rate" if np.isin(self.y.values, (0, 1)).all() else "mean"
        if question.rows.events is not None:
            self.scale, self.y = "hazard", replace(self.y, is_stray=np.zeros_like(self.y.is_stray))
        elif self.y.kind is Kind.CATEGORY:
            self.scale, self.outcomes = "rate", self._classes()

    def _classes(self) -> dict[Any, FloatArray]:
        """Make a flag for each class. The later of two, such as Yes, stands for both."""
        codes, firsts, counts = np.unique(self.y.values, return_index=True, return_counts=True)
        if len(codes) > MOST_CLASSES:
            note = f"Fitted the rates of the {MOST_CLASSES} commonest of {len(codes):,} classes."
            kept, self.remarks = (
                np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES]),
                [Remark(note)],
            )
            codes, firsts = codes[kept], firsts[kept]
        flags = zip(self.y.labels(firsts).tolist(), codes[:, None] == self.y.values, strict=True)
        return {label: flag * 1.0 for label, flag in list(flags)[int(len(codes) == 2) :]}

    def fit(self, position: int) -> _Found | str:
        """Return what was found for one column, or why it is of no use."""
        block = self.source.read(np.array([position]))
        if block.skipped:
            return block.skipped[0]
        column = Column.of(self.source, position, block.parts[0][1], self.question.is_guarded)
        y_strays = self.y.strays_beside(column.values)
        is_used = ~(np.isnan(column.values) | column.is_stray | y_strays)
        x = Variables(column.kind, np.where(is_used, column.values, np.nan)[None])
        if reason := self._why_not(x):
            return reason
        xs = Batch(self.measure, _FIRST, x, bool(is_used.all()))
        if (
            self.question.rows.held_fixed
            and self.null.plain.features(xs) is not None
            and xs.skipped
        ):
            return xs.skipped[0]
        is_common = is_used & self._in_common_level(x)
        rows = np.flatnonzero(is_common)
        if np.ptp(self.y.values[rows]) == 0:
            return "has values only where the target is constant"
        if (events := self.question.rows.events) is not None and events[rows].sum() < 2:
            return "has values for too few events"
        applies, is_unsettled = False, False
        structure = plain = Structure(len(rows))
        if isinstance(null := self.null, Structured):
            readings = null.structure.readings(null.signs(xs), null.signs(self.ys))
            applies, is_unsettled = (bool(np.all(one)) for one in readings)
            structure = null.structure.take(rows) if applies or is_unsettled else plain
        x = x.take_rows(rows)
        order = np.argsort(x.values[0])
        points = Points.of(x.values[0], order, x.kind is Kind.NUMBER)
        design = Design(x, order, self._adjustment(rows), points.rows)
        if not len(design.free):
            return "is all but determined by the covariates"
        curves = _Curves(self, self.source.names[position], design, points, column, rows)
        found = [curves.effect(label, structure if applies else plain) for label in self.outcomes]
        if is_unsettled:
            found = [_either(one, curves.effect(one.label, structure), x) for one in found]
        strays = int(column.is_stray.sum()), int(y_strays.sum())
        found = sorted((replace(one, strays=strays) for one in found), key=_rank)
        return _Found(tuple(found), applies, len(rows) < is_used.sum())

    def _why_not(self, x: Variables) -> str | None:
        if x.kind is Kind.VECTOR:
            return "is a group of columns, which has no one axis"
        return reasons_to_skip(x, x.validity_flags(), self.min_rows).get(0)

    def _in_common_level(self, x: Variables) -> BoolArray:
        if x.kind is Kind.NUMBER:
            return x.present()[0]
        codes, counts = np.unique(x.values[x.present()], return_counts=True)
        most = int(np.clip(_LEVEL_CELLS // x.n, _LEAST_LEVELS, _MOST_LEVELS))
        return np.isin(x.values[0], codes[np.argsort(-counts, kind="stable")[:most]])

    def _adjustment(self, rows: IntArray) -> Adjustment:
        if len(rows) < self.question.rows.n:
            return Adjustment(Covariates([z.take_rows(rows) for z in self._held], len(rows)))
        return self._whole_adjustment

    @lazy
    def _whole_adjustment(self) -> Adjustment:
        rows = self.question.rows
        is_same = len(self._held) == len(rows.held_fixed)
        return rows.adjustment if is_same else Adjustment(Covariates(self._held, rows.n))

    @lazy
    def _held(self) -> list[Variables]:
        """The trend that a panel's subjects share is held fixed, as it is in their test."""
        held, structure = self.question.rows.held_fixed, getattr(self.null, "structure", None)
        if isinstance(structure, Panel):
            held.append(Variables(Kind.NUMBER, structure.timeline.ticks[None].astype(float)))
        return held

    def decisions(self, found: dict[Hashable, _Found]) -> list[Decision]:
        strays = {self.name: max(one.effects[0].strays[1] for one in found.values())}
        strays |= {name: one.effects[0].strays[0] for name, one in found.items()}
        made = list(self.remarks)
        if counts := {name: count for name, count in strays.items() if count}:
            made.append(OutliersLeftOut(counts))
        if cut := [excerpt(str(name)) for name, one in found.items() if one.is_cut]:
            made.append(Remark(f"Left out the rarest levels of {some(cut)}, which has too many."))
        if isinstance(self.null, Structured) and (
            count := sum(one.is_structured for one in found.values())
        ):
            made += self.null.structure.decisions(count)
        doubts = sum(one.effects[0].doubtful for one in found.values())
        return made + [Doubts(doubts)] * bool(doubts)


@dataclass(frozen=True)
class _Curves:
    """The fits along one column."""

    fitter: _Fitter
    name: Hashable
    design: Design
    points: Points
    column: Column
    rows: IntArray

    def effect(self, label: Any, structure: Structure) -> Effect:
        scale, y = self.fitter.scale, self.fitter.outcomes[label][self.rows]
        found, fit = self._read(y, scale, structure, label)
        if self.fitter.keeps_rows and fit.curve is not None and len(self.fitter.outcomes) == 1:
            x = self.column.values[self.rows]
            found = replace(found, rows=(x, fit.curve + fit.errors, x[self.points.rows]))
        if scale != "mean" or found.clear or not fit.errors.any():
            return found
        # A skewed target's distance from its own curve would repeat that curve's noise.
        distances = np.abs(self.design.adjustment.residuals(y[None])[0])
        spread = self._read(distances, scale, structure, label, _SPREAD_TRIES)[0]
        if not spread.clear:
            return found
        return replace(found, shape="spread only", clear=True, spread=spread)

    def _read(
        self, y: FloatArray, scale: Scale, structure: Structure, label: Any, tries: int = 1
    ) -> tuple[Effect, Fit]:
        fit = self._fit(y, scale, 1.0)
        if self.design.bends is not None and not structure.are_independent:
            # Errors that depend on each other would pass for bends.
            trends = structure.profiles(fit.weights[-3:])
            fit = self._fit(y, scale, float(structure.inflation(trends, fit.errors[None]).mean()))
        labels = self.column.labels(self.rows[self.points.rows])
        about = {"column": self.name, "target": self.fitter.name, "label": label}
        tries *= len(self.fitter.outcomes)
        return read_effect(
            Intervals(fit, structure), self.points, labels, scale, tries, **about
        ), fit

    def _fit(self, y: FloatArray, scale: Scale, excess: float) -> Fit:
        if (events := self.fitter.question.rows.events) is not None:
            return self.design.hazard_of(y, events[self.rows], excess)
        return (self.design.rate_of if scale == "rate" else self.design.mean_of)(y, excess)
