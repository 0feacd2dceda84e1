"""Which figures each kind of result has, and the arrays that they are drawn from."""

import inspect
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.annotated import is_anndata
from covaria.data.inputs import as_source
from covaria.display import pvalue_text
from covaria.figures import bars, curves, heatmap, network, of_data, of_tables
from covaria.figures.as_tested import titled
from covaria.figures.canvas import WIDTH, Drawing, styled
from covaria.figures.effects import effect_panels, effect_sizes
from covaria.figures.lags import lag_axis
from covaria.figures.profiles import lag_stems
from covaria.measures.catalogue import CATALOGUE
from covaria.tasks.effects.results import Effects
from covaria.tasks.modelling.ica import Separation
from covaria.tasks.modelling.lags import LagSelection
from covaria.tasks.modelling.noise import GammaTest, NoiseEstimate, gamma_test
from covaria.tasks.modelling.selection import Selection
from covaria.tasks.modelling.weighting import Weighting
from covaria.tasks.pairs.independence import HypothesisTest
from covaria.tasks.pairs.transformations import Transformations
from covaria.tasks.results import LEVEL, Result, findings_in
from covaria.tasks.tables.lag_profile import LagProfile
from covaria.tasks.tables.markers import Markers
from covaria.tasks.tables.matrix import Matrix
from covaria.tasks.tables.screening import Screening
from covaria.tasks.tables.strongest import TopPairs
from covaria.text import counted, keyword

MOST_SHOWN = 200
_BARS, _OUTPUTS, _SOURCES, _LINKS = 25, 6, 12, 25
_PANELS, _WIDTHS = 9, (3.5, 30.0)
_DIRECTIONS = {1: "rises", -1: "falls", 0: ""}


def draw(result: Result, kind: str | None = None, width: float = WIDTH, **options: Any) -> Figure:
    """A figure of this kind; by default, of the result's first. `width` is in inches."""
    if not _WIDTHS[0] <= width <= _WIDTHS[1]:
        raise InputError("width is in inches, from {:g} to {:g}, not {!r}".format(*_WIDTHS, width))
    drawing = prepare(result, kind, **options)
    with styled(width):
        return drawing()


def prepare(result: Result, kind: str | None = None, **options: Any) -> Drawing:
    kind = check_kind(type(result), kind)
    drawer = kinds_of(type(result))[kind]
    if unknown := sorted(set(options) - set(accepted := options_of(type(result), kind))):
        known = f"only {', '.join(accepted)}" if accepted else "it takes none"
        raise TypeError(f"the {kind} plot has no option {unknown[0]!r}; {known}")
    if "data" in accepted and options.get("data") is None:
        raise InputError(f"a result keeps no data, so the {kind} plot needs data=, the table")
    if "data" in accepted and is_anndata(options["data"]):
        options["data"] = as_source(options["data"], layer=getattr(result, "layer", None))
    check_count("top", options.get("top"), 1, MOST_SHOWN)
    if not 0 < options.get("level", LEVEL) < 1:
        raise InputError(f"level must lie between 0 and 1, not {options['level']!r}")
    return drawer(result, **options)


def kinds_of(result_type: type[Result]) -> dict[str, Callable[..., Drawing]]:
    return _KINDS[result_type]


def check_kind(result_type: type[Result], kind: str | None) -> str:
    kinds = list(kinds_of(result_type))
    name = kinds[0] if kind is None else keyword(kind)
    if name not in kinds:
        raise InputError(f"this result has no {kind!r} plot; choose from {', '.join(kinds)}")
    return name


def options_of(result_type: type[Result], kind: str) -> dict[str, Any]:
    """List the options of a plot, with their defaults."""
    _, *options = inspect.signature(kinds_of(result_type)[kind]).parameters.values()
    return {option.name: option.default for option in options}


def _ranking(
    result: Screening | Matrix | TopPairs, top: int = _BARS, level: float = LEVEL
) -> Drawing:
    table = result.table()
    if "gain" in table:
        return partial(
            bars.ranked_bars,
            titled("What each column adds, in the order chosen", result.given + result.strata),
            list(table["column"][:top]),
            table["gain"][:top],
            "share added, of the variance that the covariates leave"
            if result.given or result.strata
            else "share of the target's variance added",
            table["worthwhile"][:top],
            ("worth adding", "no better than chance"),
        )
    if "column" in table:
        names, noun = list(table["column"][:top]), "columns"
    else:
        link = "→" if _is_directed(result) else "&"
        pairs = zip(table["left"][:top], table["right"][:top], strict=True)
        names, noun = [(left, link, right) for left, right in pairs], "pairs"
    title = f"The leading {len(names):,} {noun}"
    if isinstance(result, Screening) and result.target:
        title = f"Dependence with {', '.join(map(str, result.target))}"
        title += f": the leading {top} columns" * (len(table["score"]) > top)
    title = titled(title, result.given + result.strata)
    remarks = (
        [_DIRECTIONS[one] for one in table["direction"][:top]] if "direction" in table else None
    )
    marked = findings_in(table, level)
    if marked is not None and "explained" in table and (np.diff(table["score"][marked]) > 0).any():
        # Without these shares, the order of the bars would be a riddle.
        shares = [f"({one:.0%} explained)" * bool(one >= 0.005) for one in table["explained"][:top]]
        remarks = list(map(" ".join, zip(remarks or [""] * len(shares), shares, strict=True)))
    meanings = (
        f"significant, q ≤ {level:g}",
        "not significant" + " or doubtful" * ("doubtful" in table),
    )
    return partial(
        bars.ranked_bars, title, names, table["score"], result.estimator, marked, meanings, remarks
    )


def _curves(result: Effects, top: int = _PANELS) -> Drawing:
    each = list(result)[:top]
    words = [
        "doubtful" if one.doubtful else one.shape if one.clear else "no clear change"
        for one in each
    ]
    title = titled(f"How {result.target} changes with each column", result.given + result.strata)
    return partial(effect_panels, title, result, words)


def _sizes(result: Effects, top: int = _BARS) -> Drawing:
    title = titled(f"The size of each effect on {result.target}", result.given + result.strata)
    return partial(effect_sizes, title, result, top)


def _network(result: Matrix | TopPairs, top: int = _LINKS, level: float = LEVEL) -> Drawing:
    """Draw the significant pairs, if there are any."""
    table = result.table()
    found = findings_in(table, level)
    doubtful = np.zeros(len(table["score"]), np.bool_) if found is None else ~found
    if not len(rows := np.flatnonzero(~doubtful | doubtful.all())[:top]):
        raise InputError("no pair has a score, so there is nothing to draw")
    scores, is_signed = (
        table["score"][rows],
        getattr(CATALOGUE.get(result.measure), "signed", False),
    )
    links = network.Links(
        table["left"][rows].tolist(),
        table["right"][rows].tolist(),
        np.abs(scores) if is_signed else scores,
        table["direction"][rows] if "direction" in table else np.zeros(len(rows), np.int64),
        doubtful[rows],
        _is_directed(result),
    )
    noun = "significant pair" if "qvalue" in table and not doubtful.all() else "pair"
    title = f"A network of the leading {counted(len(rows), noun)}"
    return partial(network.network, titled(title, result.given + result.strata), links)


def _heat_map(result: Matrix, cluster: bool = True, level: float = LEVEL) -> Drawing:
    rows = _best_linked(result, result.values, result.row_names)
    columns = rows if result.square else _best_linked(result, result.values.T, result.column_names)
    if not len(rows) or not len(columns):
        raise InputError("no pair has a score, so there is nothing to draw")
    values = result.values[np.ix_(rows, columns)]
    if result.square:
        np.fill_diagonal(values, np.nan)  # its ones would wash out the rest
    if cluster:
        strengths = np.abs(values) if result.signed else values
        down = heatmap.cluster_order(strengths, result.square)
        across = down if result.square else heatmap.cluster_order(strengths.T, False)
        rows, columns, values = rows[down], columns[across], values[np.ix_(down, across)]
    title = "Dependence between columns" + ", clustered" * cluster
    if max(values.shape) == heatmap.MOST_CLUSTERED < max(result.values.shape):
        title += f": the {heatmap.MOST_CLUSTERED:,} with the strongest links"
    return partial(
        heatmap.heat_map,
        titled(title, result.given + result.strata),
        values,
        [result.row_names[at] for at in rows],
        [result.column_names[at] for at in columns],
        result.estimator,
        result.signed,
        ("from", "to") if _is_directed(result) else ("", ""),
        None if (found := result.findings(level)) is None else found[np.ix_(rows, columns)],
    )


def _marker_map(result: Markers, top: int = 3, level: float = LEVEL) -> Drawing:
    names = list(dict.fromkeys(name for best in result.top(top).values() for name in best))
    if not names:
        raise InputError("no column is higher in any class, so there is nothing to draw")
    places, found = [result.names.index(name) for name in names], result.findings(level)
    signed = (np.abs(result.scores) * np.asarray(result.directions))[:, places].T
    return partial(
        heatmap.heat_map,
        titled("The leading markers of each class", result.given + result.strata),
        signed,
        names,
        result.classes,
        "score: + higher, - lower than the rest",
        signed=True,
        # A dependence without a direction is drawn as 0, and marks nothing.
        significant=None if found is None else found[:, places].T & (signed != 0),
    )


def _is_directed(result: Screening | Matrix | TopPairs) -> bool:
    return result.measure in CATALOGUE and not CATALOGUE[result.measure].symmetric


def _best_linked(result: Matrix, values: FloatArray, names: list[Hashable]) -> IntArray:
    """The rows that were not skipped, or as many as can be clustered."""
    rows = np.flatnonzero([name not in result.skipped for name in names])
    if len(rows) <= heatmap.MOST_CLUSTERED:
        return rows

    def strongest(at: int) -> float:
        others = np.delete(values[at], at) if result.square else values[at]
        return float(np.nanmax(np.abs(others) if result.signed else others, initial=0))

    order = np.argsort([-strongest(at) for at in rows.tolist()], kind="stable")
    return np.sort(rows[order[: heatmap.MOST_CLUSTERED]])


def _pvalue(result: HypothesisTest, level: float = LEVEL) -> Drawing:
    caption = f"statistic {result.statistic:.4f}, p {pvalue_text(result.pvalue)}, n {result.n:,}"
    return partial(
        bars.pvalue_scale, "How strong the evidence is", result.log10_pvalue, caption, level
    )


def _variance(result: NoiseEstimate, top: int = _BARS) -> Drawing:
    title = "How much of the variance a model of these inputs could explain"
    return partial(bars.variance_shares, title, result.outputs[:top], result.predictability[:top])


def _gamma_variance(result: GammaTest, top: int = _BARS) -> Drawing:
    shares = 1 - np.atleast_1d(result.v_ratio)
    return partial(bars.variance_shares, result.headline(), result.outputs[:top], shares[:top])


def _m_test(result: GammaTest, top: int = _OUTPUTS) -> Drawing:
    gammas = result.m_test_gammas.reshape(len(result.m_test_sizes), -1)[:, :top]
    title = "The estimate of the noise, as rows are added (M-test)"
    return partial(curves.m_test, title, result.outputs[:top], result.m_test_sizes, gammas)


def _m_test_of_estimate(result: NoiseEstimate, data: Any = None, top: int = _OUTPUTS) -> Drawing:
    table = as_source(data)
    inputs, outputs = (of_data.part(table, names) for names in (result.inputs, result.outputs))
    return _m_test(gamma_test(inputs, outputs, nan_policy="omit"), top)


def _gamma_line(result: GammaTest, top: int = _OUTPUTS) -> Drawing:
    gammas = result.gammas.reshape(len(result.deltas), -1)[:, :top]
    fits = np.column_stack([result.gamma, result.slope])[:top]
    return partial(
        curves.gamma_line, result.headline(), result.outputs[:top], result.deltas, gammas, fits
    )


def _path(result: Selection) -> Drawing:
    def changes(sign: str, names: Iterable[Hashable], without: list[Hashable]) -> list[str]:
        return [f"{sign} {result.label(name)}" for name in names if name not in without]

    steps = ["nothing"] + [
        ", ".join(changes("+", after, before) + changes("\N{MINUS SIGN}", before, after))
        for before, after in zip(result.path, result.path[1:], strict=False)
    ]
    title = "The best subset of each size" if result.search == "exhaustive" else "The search path"
    title += "" if result.selected else " (nothing is selected)"
    scores = result.path_scores, result.path_held_out_scores
    return partial(curves.search_path, title, steps, *scores, result.best_step)


def _profile(result: LagProfile, level: float = LEVEL) -> Drawing:
    return partial(lag_stems, result, level)


def _lags(result: LagSelection, top: int = _OUTPUTS) -> Drawing:
    importances = dict(zip(result.selected, result.importances, strict=True))
    series: dict[str, dict[int, float]] = {}
    for lag in result.names:
        name, step = lag if isinstance(lag, tuple) else ("the series itself", lag)
        series.setdefault(str(name), {})[step] = importances.get(lag, np.nan)
    needed = [name for name, lags in series.items() if not np.isnan(list(lags.values())).all()]
    shown = {name: series[name] for name in needed[:top] or list(series)[:1]}
    return partial(lag_axis, "The lags that the forecast needs", shown)


def _importance(result: Selection, top: int = _BARS) -> Drawing:
    order = np.argsort(-result.importances, kind="stable")
    names = [result.label(result.selected[at]) for at in order[:top]]
    axis = "predictability lost without it"
    return partial(
        bars.ranked_bars, "What each selected input adds", names, result.importances[order], axis
    )


def _weights(result: Weighting, top: int = _BARS) -> Drawing:
    table = result.table()
    names, meanings = list(table["column"][:top]), ("selected", "not selected")
    title = "The weight of each standardised input"
    return partial(
        bars.ranked_bars, title, names, table["weight"], "weight", table["selected"], meanings
    )


def _weight_paths(result: Weighting) -> Drawing:
    title = "The weights during the search"
    return partial(curves.weight_paths, title, result.names, result.path_weights, result.threshold)


def _sources(result: Separation, top: int = _SOURCES) -> Drawing:
    names = list(result.table()["source"])
    title = result.headline() + f": the first {top}" * (len(names) > top)
    return partial(curves.signals, title, names[:top], result.sources[:, :top])


def _mixing(result: Separation) -> Drawing:
    lengths = np.linalg.norm(result.mixing, axis=1, keepdims=True)
    loadings = result.mixing / np.where(lengths > 0, lengths, 1)
    sources = list(result.table()["source"])
    title = "How much of each source is in each channel"
    return partial(heatmap.heat_map, title, loadings, result.names, sources, "loading", signed=True)


_PAIRS: dict[str, Callable[..., Drawing]] = {
    "ranking": _ranking,
    "network": _network,
    "scatter": of_data.leading_pairs,
    "pearson": of_data.pairs_against_pearson,
}
_KINDS: dict[type, dict[str, Callable[..., Drawing]]] = {
    Screening: {
        "ranking": _ranking,
        "scatter": of_data.leading_columns,
        "pearson": of_data.columns_against_pearson,
    },
    Effects: {"curves": _curves, "sizes": _sizes},
    Markers: {"heatmap": _marker_map},
    Matrix: {"heatmap": _heat_map, **_PAIRS},
    TopPairs: _PAIRS,
    HypothesisTest: {"pvalue": _pvalue, "scatter": of_data.tested_pair},
    Transformations: {"fit": of_data.fitted_sums, "terms": of_data.fitted_terms},
    NoiseEstimate: {"variance": _variance, "m_test": _m_test_of_estimate},
    GammaTest: {"m_test": _m_test, "line": _gamma_line, "variance": _gamma_variance},
    Selection: {"path": _path, "importance": _importance, "scatter": of_data.selected_inputs},
    LagSelection: {"lags": _lags, "path": _path, "importance": _importance},
    LagProfile: {"profile": _profile},
    Weighting: {
        "weights": _weights,
        "path": _weight_paths,
        "scatter": of_data.selected_inputs,
    },
    Separation: {"sources": _sources, "mixing": _mixing},
    **of_tables.KINDS,
}
