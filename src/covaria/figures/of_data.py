"""The figures that need the data as well as the result."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, InputError
from covaria.data.inputs import as_source, check_same_rows
from covaria.data.sources import ColumnSource, Source, Subset
from covaria.data.variables import Kind
from covaria.display import Table, name_column, pvalue_text
from covaria.figures.as_tested import AsTested, original, titled
from covaria.figures.canvas import Drawing
from covaria.figures.effects import effect_panels
from covaria.figures.panels import Axis, against_pearson, scatter_panels
from covaria.measures.catalogue import CATALOGUE
from covaria.tasks.effects.following import effects_after, knows_structure, rows_of
from covaria.tasks.modelling.selection import Selection
from covaria.tasks.modelling.weighting import Weighting
from covaria.tasks.pairs.independence import HypothesisTest
from covaria.tasks.pairs.transformations import Transformations
from covaria.tasks.results import LEVEL, findings_in
from covaria.tasks.tables.matrix import Matrix, matrix
from covaria.tasks.tables.screening import Screening, screen
from covaria.tasks.tables.strongest import TopPairs

_PANELS, _NAMED, _BLOCK_CELLS = 9, 8, 1 << 22
_MOST_COMPARED = 5_000
"""Columns, in a comparison of pairs: Pearson's matrix of them is held in memory."""
MISSED_BY = 0.1
"""A score this far above the absolute Pearson correlation is worth pointing out."""


def part(table: Source, names: Iterable[Hashable]) -> Source:
    return table.named(list(names))[0]


def leading_columns(
    result: Screening,
    data: Any = None,
    target: Any = None,
    top: int = _PANELS,
    given: Any = None,
    strata: Any = None,
    event: Any = None,
) -> Drawing:
    source, table = as_source(data), result.table()
    rows = rows_of(result, source, given=given, strata=strata, event=event)
    y = Subset(_target(result, source, target), np.zeros(1, np.int64))
    known = set(source.names)  # a group of columns has no one axis
    places = dict(
        islice(((name, at) for at, name in enumerate(table["column"]) if name in known), top)
    )
    if not places:
        raise InputError("the scatter plot has no columns to show")
    fitted = effects_after(result, source, y, list(places), rows)
    captions = [_caption(table, places[name]) for name in fitted.names]
    title = titled(f"{fitted.target} against the leading columns", result.given + result.strata)
    return partial(effect_panels, title, fitted, captions, knows_structure(result, rows))


def leading_pairs(
    result: Matrix | TopPairs,
    data: Any = None,
    top: int = _PANELS,
    given: Any = None,
    strata: Any = None,
) -> Drawing:
    seen, table = AsTested(result, data, given=given, strata=strata), result.table()
    names = zip(table["left"][:top], table["right"][:top], strict=True)
    pairs = [seen.pair(seen.named(left), seen.named(right)) for left, right in names]
    captions = [_caption(table, at) for at in range(len(pairs))]
    return _panels(seen.titled("The leading pairs"), pairs, captions)


def selected_inputs(
    result: Selection | Weighting, data: Any = None, target: Any = None, top: int = _PANELS
) -> Drawing:
    seen = AsTested(result, data)
    y = seen.target(_target(result, seen.source, target), 0)
    pairs = [(seen.named(name), y) for name in result.selected[:top]]
    return _panels(f"{y.name} against each selected input on its own", pairs, [""] * len(pairs))


def tested_pair(
    result: HypothesisTest,
    data: Any = None,
    target: Any = None,
    top: int = _PANELS,
    given: Any = None,
    strata: Any = None,
    event: Any = None,
) -> Drawing:
    """Each column of `data` against the target, which is by default its last column."""
    seen = AsTested(result, data, given=given, strata=strata, event=event)
    source = seen.source
    free = [at for at, name in enumerate(source.names) if name not in seen.about_rows]
    if not free:
        raise InputError("every column of the data is held fixed, so nothing is left to draw")
    ys = _target(result, source, source.names[free[-1]] if target is None else target)
    xs = [at for at in free if not _is_part(ys, source, at)]
    places = [(x, y) for x in xs for y in range(len(ys.names))][:top]
    pairs = [seen.pair(seen.axis(source, x), seen.target(ys, y)) for x, y in places]
    title = f"{result.estimator} {result.statistic:.3f}, p {pvalue_text(result.pvalue)}"
    return _panels(seen.titled(title[0].upper() + title[1:]), pairs, [""] * len(pairs))


def fitted_sums(result: Transformations) -> Drawing:
    x, y = (terms.reshape(len(terms), -1).sum(axis=1) for terms in (result.x, result.y))
    pair = Axis("transformed x", x), Axis("transformed y", y)
    return _panels(result.headline(), [pair], [""])


def fitted_terms(
    result: Transformations, data: Any = None, target: Any = None, top: int = _PANELS
) -> Drawing:
    """Each transformation over its own variable. `data` is x, and `target`, if given, is y."""
    source, pairs = as_source(data), []
    sides = [] if target is None else [(_target(result, source, target), result.y)]
    for table, terms in [(source, result.x), *sides]:
        terms = terms.reshape(len(terms), -1)
        if terms.shape[1] != len(table.names) or table.n_rows <= result.rows[-1]:
            raise InputError("the terms plot needs the x and y that were fitted, a term a column")
        for at, term in enumerate(terms.T[:top]):
            axis = original(table, at)
            pairs.append(
                (replace(axis, values=axis.values[result.rows]), Axis("transformed", term))
            )
    return _panels("The transformations that ACE fitted", pairs, [""] * len(pairs))


def pearson_of_columns(
    result: Screening, data: Any, target: Any = None, **held_fixed: Any
) -> FloatArray:
    """Give each ranked number's correlation, which is partial given covariates, or else NaN."""
    return _rescored(result, AsTested(result, data, **held_fixed), target, "pearson")


def columns_against_pearson(
    result: Screening, data: Any = None, target: Any = None, given: Any = None, strata: Any = None
) -> Drawing:
    table, axis = result.table(), result.estimator
    seen = AsTested(result, data, given=given, strata=strata)
    pearson = _rescored(result, seen, target, "pearson")
    if result.measure == "pearson":
        table = {"column": table["column"], "score": _rescored(result, seen, target, "dcor_bc")}
        axis = CATALOGUE["dcor_bc"].title
    return _comparison(seen, table, pearson, axis, lambda row: str(table["column"][row]))


def pairs_against_pearson(
    result: Matrix | TopPairs, data: Any = None, given: Any = None, strata: Any = None
) -> Drawing:
    if result.measure == "pearson":
        raise InputError("these scores are Pearson's own; compare those of another measure")
    seen, table = AsTested(result, data, given=given, strata=strata), result.table()
    places: dict[Hashable, int] = {}
    sides = []
    for side in ("left", "right"):
        numbered = (places.setdefault(name, len(places)) for name in table[side])
        sides.append(np.fromiter(numbered, np.int64, len(table[side])))
    if not 0 < len(places) <= _MOST_COMPARED:
        raise InputError(f"the pearson plot takes pairs of 2 to {_MOST_COMPARED:,} columns")
    columns = seen.numbers(part(seen.source, places))
    linear = matrix(columns, measure="pearson", min_rows=2, duplicates="keep", progress=False)
    return _comparison(
        seen,
        table,
        linear.values[*sides],
        result.estimator,
        lambda row: f"{table['left'][row]} & {table['right'][row]}",
    )


def missed_by_pearson(table: Table, pearson: FloatArray) -> NDArray[np.intp]:
    """The significant rows that stand well above their Pearson correlation, furthest first."""
    gaps = table["score"] - np.abs(pearson)
    found = findings_in(table)
    rows = np.flatnonzero((gaps >= MISSED_BY) & (True if found is None else found))
    return rows[np.argsort(-gaps[rows], kind="stable")]


def _comparison(
    seen: AsTested, table: Table, pearson: FloatArray, axis: str, name_of: Any
) -> Drawing:
    rows = np.flatnonzero(np.isfinite(pearson) & np.isfinite(table["score"]))
    if not len(rows):
        raise InputError("the pearson plot needs numeric columns")
    missed = missed_by_pearson(table, pearson)[:_NAMED]
    named = {int(np.searchsorted(rows, row)): name_of(row) for row in missed}
    title = seen.titled("What a straight line misses")
    if left_out := len(pearson) - len(rows):
        title += f" (not shown: {left_out:,} with no Pearson correlation)"
    return partial(against_pearson, title, np.abs(pearson[rows]), table["score"][rows], axis, named)


def _rescored(result: Screening, seen: AsTested, target: Any, measure: str) -> FloatArray:
    y = _target(result, seen.source, target)
    if result.event or y.variable(np.arange(len(y.names))).kind is not Kind.NUMBER:
        raise InputError("the pearson plot needs a target that is one numeric column, uncensored")
    names, known = name_column(result.names)[result.ranking], set(seen.source.names)
    single, y = np.flatnonzero([name in known for name in names]), seen.numbers(y)
    scores = np.full(len(names), np.nan)
    # Residuals are held in memory, so they are taken a block at a time.
    step = max(1, _BLOCK_CELLS // seen.source.n_rows if seen.held_fixed else len(single))
    for block in (single[start : start + step] for start in range(0, len(single), step)):
        columns = seen.numbers(part(seen.source, names[block]))
        scores[block] = screen(
            columns, y, measure=measure, min_rows=0, pvalues=False, duplicates="keep"
        ).scores
    return scores


def _target(result: Any, source: Source, target: Any) -> Source:
    """The columns that `target` names or holds; by default, those that the result names."""
    if target is None:
        target = getattr(result, "target", None)
        if not target:
            raise InputError("this plot needs target=, a column's name or its values")
        return part(source, target)
    if isinstance(target, str | int):
        return part(source, [target])
    if isinstance(target, list) and len(target) != source.n_rows and isinstance(target[0], str):
        return part(source, target)
    values = as_source(target, "target")
    check_same_rows(data=(None, source.n_rows), target=(None, values.n_rows))
    return ColumnSource({"target": values}) if list(values.names) == [0] else values


def _is_part(columns: Source, source: Source, position: int) -> bool:
    return getattr(columns, "source", None) is source and source.names[position] in columns.names


def _panels(title: str, pairs: list[tuple[Axis, Axis]], captions: list[str]) -> Drawing:
    if not pairs:
        raise InputError("the scatter plot has no columns to show")
    return partial(scatter_panels, title, pairs, captions)


def _caption(table: Table, row: int) -> str:
    qvalue = f", q {pvalue_text(table['qvalue'][row])}" if "qvalue" in table else ""
    if "qvalue" in table and table["qvalue"][row] > LEVEL:
        qvalue = ", not significant"
    qvalue += ", doubtful" * bool("doubtful" in table and table["doubtful"][row])
    return f"score {table['score'][row]:z.3f}{qvalue}"
