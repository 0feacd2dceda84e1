"""The commands built on residual variance: noise, select, lags and ica."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from covaria.basics import InputError
from covaria.cli.options import (
    HeldFixed,
    Input,
    MinRows,
    Names,
    Output,
    Reduced,
    RowOptions,
    Searching,
    Target,
    Work,
    given,
    parse_measure,
)
from covaria.cli.run import Run, save_table
from covaria.display import as_polars
from covaria.noise.methods import METHODS
from covaria.tasks.modelling.ica import Separation, ica as separate
from covaria.tasks.modelling.lags import LagSelection, select_lags
from covaria.tasks.modelling.noise import GammaTest, NoiseEstimate, estimate_noise, gamma_test
from covaria.tasks.modelling.selection import Selection, select_inputs
from covaria.tasks.modelling.weighting import Weighting, weight_inputs
from covaria.tasks.tables.lag_profile import LagProfile, lag_profile
from covaria.text import keyword


def noise(
    source: Input,
    target: Target,
    rows: RowOptions,
    output: Output,
    work: Work,
    method: Annotated[
        str,
        Option(metavar="NAME", help=f"auto, {', '.join(METHODS)}. gamma adds slope and V-ratio."),
    ] = "auto",
    bandwidth: Annotated[
        float | None, Option(help="Of muller and hall_marron, in standard deviations.")
    ] = None,
    debias: Annotated[
        bool | None, Option("--debias/--no-debias", help="Whether muller removes its bias.")
    ] = None,
    order: Annotated[int | None, Option(help="Of optimal, polynomial, grid and tong_wang.")] = None,
    neighbours: Annotated[int | None, Option(help="How many gamma uses.")] = None,
    smoothing: Annotated[float | None, Option(help="The penalty of spline.")] = None,
) -> None:
    """Estimate the error of the best model of these inputs, or an upper bound on it.

    Plots: variance, m_test; with --method gamma: m_test, line, variance.
    """
    method = keyword(method)
    options = given(
        bandwidth=bandwidth, debias=debias, order=order, neighbours=neighbours, smoothing=smoothing
    )
    is_gamma = method == "gamma" and set(options) <= {"neighbours"}
    required = [target, *rows.columns().values()]
    run = Run(source, output, work, GammaTest if is_gamma else NoiseEstimate, required)
    targets = run.names(target)
    X, y = run.frame, targets if len(targets) > 1 else targets[0]
    options |= _whole_rows(run, source) | rows.arguments() | run.named(rows.columns())
    result: Any
    if is_gamma:
        result = gamma_test(X, y, rng=work.seed, **options, **work.arguments())
    else:
        result = estimate_noise(X, y, method=method, **options, **work.arguments())
    run.finish(result, f"The noise of {', '.join(targets)}", target=targets)


def _whole_rows(run: Run, source: Input) -> dict[str, Any]:
    """A half-empty column would cost the others their rows, so it stays only if it was named."""
    return {"nan_policy": "omit", "min_rows": 2 if source.columns else max(2, len(run.frame) // 2)}


def select(
    source: Input,
    target: Target,
    rows: HeldFixed,
    searching: Searching,
    output: Output,
    work: Work,
    weights: Annotated[
        bool, Option("--weights", help="Weigh the inputs, instead of searching subsets.")
    ] = False,
    threshold: Annotated[
        float | None, Option(help="With --weights, the least weight to keep; by default 0.1.")
    ] = None,
    max_candidates: Annotated[
        int | None, Option(min=1, help="How many columns neighbours search; by default 24.")
    ] = None,
    min_rows: MinRows = None,
    reduced: Reduced = None,
) -> None:
    """Find the inputs that the target needs together.

    Plots: path, importance, scatter; with --weights: weights, path, scatter.
    """
    options = searching.arguments() | given(threshold=threshold, max_candidates=max_candidates)
    if weights and (options.keys() & {"search", "max_inputs"} or rows.given or rows.strata):
        raise InputError("--search, --max-inputs, --given and --strata do not apply with --weights")
    if threshold is not None and not weights:
        raise InputError("--threshold applies only with --weights")
    kind, required = Weighting if weights else Selection, [target, *rows.columns().values()]
    run = Run(source, output, work, kind, required, reduced=reduced)
    targets, named = run.names(target), run.named(rows.columns())
    if not run.others(targets, *named.values()):
        raise InputError("there are no input columns")
    task: Any = weight_inputs if weights else select_inputs
    options |= {"min_rows": min_rows, "rng": work.seed, **work.arguments()}
    y = targets if len(targets) > 1 else targets[0]
    result = task(run.frame, y, **named, **rows.arguments(), **options)
    run.finish(result, f"The inputs to keep for {', '.join(targets)}", target=targets)
    if reduced is not None:
        kept = dict.fromkeys([*result.selected, *chain(*named.values()), *targets])
        save_table(run.part(kept), reduced)


def lags(
    source: Input,
    column: Annotated[str, Option(metavar="NAME", help="The series.")],
    rows: RowOptions,
    searching: Searching,
    output: Output,
    work: Work,
    profile: Annotated[
        bool, Option("--profile", help="Test each lag alone: a nonlinear ACF, or a CCF.")
    ] = False,
    max_lag: Annotated[
        int | None, Option(min=1, help="Try lags from 1 to this; by default past any season.")
    ] = None,
    lags: Annotated[
        str | None, Option(metavar="1,2,24", help="Try these lags, in place of a range.")
    ] = None,
    horizon: Annotated[int, Option(min=1, help="How many steps ahead to forecast.")] = 1,
    others: Annotated[
        Names, Option(metavar="NAMES", help="Try the lags of these series too; as --columns.")
    ] = None,
    known: Annotated[
        Names, Option(metavar="NAMES", help="Drivers that are known at the time to forecast.")
    ] = None,
    window: Annotated[
        int | None, Option(min=0, help="Theiler window: closer times are never neighbours.")
    ] = None,
    lagged: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write the series and its selected lags.", rich_help_panel="Output"
        ),
    ] = None,
) -> None:
    """Find the past values that a forecast needs.

    A column of dates gives the order of the rows. Plots: lags, path, importance; or profile.
    """
    if rows.serial is False:
        raise InputError("lags need a series; leave out --no-serial")
    if "duplicates" in rows.arguments():
        raise InputError("the rows of a series differ in their times; leave out --duplicates")
    listed = None if lags is None else _parse_lags(lags)
    options = searching.arguments() | given(lags=listed, window=window)
    unused = options | given(known=known, lagged=lagged)
    unused |= {"horizon": horizon} if horizon > 1 else {}
    if profile and unused:
        raise InputError(f"--{next(iter(unused)).replace('_', '-')} does not apply with --profile")
    source.columns = [*(source.columns or []), *(others or [])]
    about = rows.columns() | {"known": known}
    required = [[column], *about.values()]
    run = Run(
        source,
        output,
        work,
        LagProfile if profile else LagSelection,
        required,
        only_required=True,
        with_dates=True,
        lagged=lagged,
    )
    if len(series := run.names([column])) > 1:
        raise InputError(f"--column {column!r} names several columns; give the rest to --others")
    named = run.named(about)
    dates = [name for name, kind in run.frame.schema.items() if str(kind).startswith("Date")]
    rest = run.others(series, dates, *named.values())
    if profile:
        if len(dates) == 1:
            named.setdefault("time", dates)
        elif dates and "time" not in named:
            raise InputError("several columns hold dates; name the rows' time with --time")
        options = {argument: run.part(names) for argument, names in named.items()}
        rows.serial = rows.serial if rest else None  # one series alone is tested for any memory
        options |= {"max_lag": max_lag, "rng": work.seed}
        _profile(run, series[0], rest, **options, **rows.arguments(), **work.arguments())
        return
    result = select_lags(
        run.part(dict.fromkeys([*series, *dates, *chain(*named.values())])),
        **given(max_lag=max_lag),
        horizon=horizon,
        others=run.part(rest) if rest else None,
        **given(guard=rows.guard),
        **named,
        **options,
        **work.arguments(),
    )
    run.finish(result, f"The lags that forecast {series[0]}", target=series)
    if lagged is not None:
        own = run.part(run.others(rest, named.get("known", ())))
        table = as_polars(result.lagged_table()).drop("target")
        save_table(own.with_columns(table.get_columns()), lagged)


def _profile(run: Run, series: str, others: list[str], **options: Any) -> None:
    if len(others) > 1:
        raise InputError(f"--profile takes at most one of --others, not {len(others)}")
    result = lag_profile(*(run.part([name]) for name in [*others, series]), **options)
    run.finish(
        result, f"How {series} follows {others[0] if others else 'its own past'}", target=[series]
    )


def _parse_lags(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--lags takes whole numbers with commas, not {text!r}") from None


def ica(
    source: Input,
    output: Output,
    work: Work,
    components: Annotated[
        int | None, Option(min=1, help="How many sources; by default, one for each channel.")
    ] = None,
    contrast: Annotated[
        str, Option("--contrast", "--measure", metavar="NAME", help="The dependence to minimise.")
    ] = "kernel_predictability",
    sources: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the sources, row for row.", rich_help_panel="Output"),
    ] = None,
) -> None:
    """Separate mixed signals into independent sources.

    Every numeric column is a channel. Plots: sources, mixing.
    """
    import polars as pl

    scoring = parse_measure(contrast)
    run = Run(source, output, work, Separation, [], sources=sources)
    run.skipped = {
        name: "is not numeric" for name, dtype in run.frame.schema.items() if not dtype.is_numeric()
    }
    if not (channels := run.others(run.skipped)):
        raise InputError("there are no numeric columns")
    result = separate(
        run.part(channels),
        **_whole_rows(run, source),
        n_components=components,
        contrast=scoring,
        rng=work.seed,
        **work.arguments(),
    )
    run.finish(result, "Independent sources")
    if sources is not None:
        signals = np.full((len(run.frame), result.sources.shape[1]), np.nan)
        signals[result.rows] = result.sources
        names = list(result.table()["source"])
        save_table(pl.DataFrame(signals, names, orient="row", nan_to_null=True), sources)
