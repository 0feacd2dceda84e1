"""Independent component analysis: whiten the channels, then rotate them apart."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.inputs import each_column
from covaria.data.sources import Source
from covaria.data.variables import Kind
from covaria.decisions import Remark
from covaria.display import Table, name_column
from covaria.executors.threads import running
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.measures.predictability import KernelPredictability, Predictability
from covaria.measures.protocol import Measure
from covaria.measures.shared import regression as scales
from covaria.messages import Message, Option
from covaria.tasks.modelling import rotations
from covaria.tasks.opening import open_table
from covaria.tasks.options import NanPolicy
from covaria.tasks.question import Question
from covaria.tasks.results import Result
from covaria.text import counted

MOST_COMPONENTS = 64
EQUATION_9_ROWS = 2_000
"""Reyhani and Lendasse's contrast smooths over all the other sources at once. No grid can hold
that, so it is computed on a sample of the rows."""
_COLLINEAR = 1e-7
"""Above the rounding of float32, which a copied or summed channel has often been through."""
_NORMAL_BELOW = 6.0
"""The 95% point of Jarque and Bera's statistic."""


@dataclass(frozen=True, eq=False, repr=False)
class Separation(Result):
    """`sources = (X - mean) @ unmixing.T`, and `sources @ mixing.T + mean` gives X back.

    Sources have variance 1. The first explains most of the standardised channels, and each has
    a positive weight in the channel where it is strongest.
    """

    names: list[Hashable]
    """The names of the channels."""
    sources: FloatArray
    """(n, components)"""
    unmixing: FloatArray
    """(components, channels)"""
    mixing: FloatArray
    """(channels, components)"""
    mean: FloatArray
    whitening: FloatArray
    """(components, channels): `unmixing` before the rotation."""
    variance_shares: FloatArray
    contrast: str
    path_scores: FloatArray
    """The contrast after whitening, after the fixed-point start, and after each sweep."""
    converged: bool
    rows: IntArray
    """Which rows of the input `sources` has."""

    def headline(self) -> str:
        n, count = self.sources.shape
        return (
            f"{counted(count, 'source')} from {len(self.names):,} channels on {n:,} rows, "
            f"by {self.contrast}"
        )

    def table(self) -> Table:
        squares = self.sources**2
        return {
            "source": name_column(f"source_{k + 1}" for k in range(len(self.unmixing))),
            "variance_share": self.variance_shares,
            "skewness": (squares * self.sources).mean(axis=0),
            "excess_kurtosis": (squares * squares).mean(axis=0) - 3,
        }

    def summary(self) -> list[str]:
        table, remarks = self.table(), []
        shape = table["skewness"] ** 2 / 6 + table["excess_kurtosis"] ** 2 / 24
        if len(normal := table["source"][len(self.sources) * shape < _NORMAL_BELOW]) > 1:
            remarks.append(f"{', '.join(normal)} look normal, and normal sources stay mixed.")
        if not self.converged:
            remarks.append("The rotation did not settle; more rows or fewer components may help.")
        return remarks

    def details(self) -> dict[str, Any]:
        arrays = ["mean", "mixing", "unmixing", "path_scores"]
        return {
            "contrast": self.contrast,
            "channels": list(map(str, self.names)),
            "converged": self.converged,
        } | {name: getattr(self, name).tolist() for name in arrays}


def ica(
    X: Any,
    *,
    n_components: int | None = None,
    contrast: MeasureLike = "kernel_predictability",
    min_rows: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Separation:
    """Separate linear mixtures into independent sources, of any shape but the normal.

    A fixed-point iteration, fitted to each source's density, gives a first rotation. Every angle is
    then tried for the pairs that the contrast finds most dependent, which undoes a false optimum.
    Time grows in step with the rows, and with the square of the number of sources.

    Parameters
    ----------
    X : array or frame
        One row per sample and one column per channel.
    n_components : int, optional
        Keep only this many principal components of the standardised channels.
    contrast : str, Measure or callable
        "kernel_predictability", "dcor" or any other measure judges pairs of sources.
        "predictability" is Reyhani and Lendasse's equation 9, minimised with no start. It cannot
        separate symmetric sources that share a distribution.
    min_rows, nan_policy
        As in `estimate_noise`. `.rows` says which rows have sources.
    rng : int or Generator
        Draws the rows that "predictability" sees of a long signal. Nothing else is random.
    n_jobs, progress
        As in `dependence`.

    Returns
    -------
    Separation
        It has the sources, and the matrices that unmix and mix them.

    Examples
    --------
    >>> truth = np.random.default_rng(0).uniform(size=(1000, 2))
    >>> found = ica(truth @ [[1, 2], [1, -1]]).sources
    >>> np.abs(np.corrcoef(truth.T, found.T)[:2, 2:]).max(axis=1).round(2).tolist()
    [1.0, 1.0]
    """
    with running(n_jobs, progress):
        question = open_table(X)
        question = question if min_rows is None else question.usable(min_rows)
        question = question if nan_policy == "raise" else question.complete(nan_policy)[0]
        return _separate(question, n_components, resolve(contrast), rng)


def _separate(
    question: Question, n_components: int | None, measure: Measure[Any], rng: Rng
) -> Separation:
    names, raw = _channels(question.candidates)
    standard = scales.standardised(raw)
    whitening, colouring = _whiten(standard, names, n_components)
    signals, notes = whitening @ standard.T, []

    objective: rotations.Contrast = rotations.AnyMeasure(measure)
    if isinstance(measure, KernelPredictability) and not measure.debias:
        objective = rotations.BinnedKernelPredictability(measure.bandwidth)
    elif isinstance(measure, Predictability):
        if measure.method != "muller":
            raise InputError(f'the contrast predictability needs "muller", not {measure.method!r}')
        objective = rotations.SquaredPredictability(measure.bandwidth)
        notes.append("This contrast can leave symmetric sources mixed; the default one does not.")
        if len(raw) > EQUATION_9_ROWS:
            rows = np.random.default_rng(seed_of(rng)).permutation(np.lexsort(raw.T))
            signals = signals[:, rows[:EQUATION_9_ROWS]]
            notes.append(f"The rotation was chosen on a sample of {EQUATION_9_ROWS:,} rows.")
    rotation, path, converged = rotations.rotate(signals, objective)

    loadings = colouring @ rotation.T
    shares = np.square(loadings).mean(axis=0)
    order = np.argsort(-shares, kind="stable")
    rotation = (rotation * _leading_signs(loadings)[:, None])[order]
    deviations = scales.deviations(raw, standard)
    deviations[deviations == 0] = 1.0
    return Separation(
        names=names,
        sources=standard @ (rotation @ whitening).T,
        unmixing=rotation @ whitening / deviations,
        mixing=colouring @ rotation.T * deviations[:, None],
        mean=raw[0] - standard[0] * deviations,
        whitening=whitening / deviations,
        variance_shares=shares[order],
        contrast=measure.name,
        path_scores=np.array(path),
        converged=converged,
        decisions=(*question.decisions, *map(Remark, notes)),
        rows=question.input_rows,
        skipped=dict(question.skipped),
    )


def _channels(source: Source) -> tuple[list[Hashable], FloatArray]:
    columns = each_column(source, "X")
    if len(columns) < 2:
        raise InputError("X must have at least 2 channels, one per column")
    for name, column in columns.items():
        if column.kind is not Kind.NUMBER:
            raise InputError(f"channel {name!r} is a category; leave it out")
        if len(bad := np.flatnonzero(~np.isfinite(column.values[0]))):
            raise InputError(
                f"channel {name!r} is missing (NaN) or infinite at row {bad[0]}; "
                "drop or fill such rows"
            )
    return list(columns), np.column_stack([column.values[0] for column in columns.values()])


def _whiten(
    standard: FloatArray, names: list[Hashable], n_components: int | None
) -> tuple[FloatArray, FloatArray]:
    """Matrices from standardised channels to white signals, and back."""
    n, channels = standard.shape
    count = channels if n_components is None else n_components
    check_count("n_components", count)
    if count > channels:
        raise InputError(Option("n_components"), f" is {count}, but X has only {channels} channels")
    if n < max(10, count + 2):
        raise InputError(
            f"{count:,} sources need at least {max(10, count + 2):,} rows, not {n}; "
            "give X one row per sample and one column per channel"
        )
    if count > MOST_COMPONENTS:
        raise InputError(
            f"{count:,} sources are too many; set ",
            Option("n_components"),
            f" to at most {MOST_COMPONENTS}",
        )
    _, singular, axes = np.linalg.svd(standard, full_matrices=False)
    rank = int((singular > _COLLINEAR * singular[0]).sum())
    if rank < count:
        raise InputError(_collinearity(standard, names, axes[:rank]))
    axes, deviations = axes[:count], singular[:count] / sqrt(n)
    axes = axes * _leading_signs(axes.T)[:, None]
    return axes / deviations[:, None], axes.T * deviations


def _collinearity(standard: FloatArray, names: list[Hashable], span: FloatArray) -> str:
    way_out = Message(", or pass ", Option("n_components", len(span))) if len(span) else ""
    if len(constant := np.flatnonzero(~standard.any(axis=0))):
        return Message(f"channel {names[constant[0]]!r} is constant; leave it out", way_out)
    involved = [repr(names[k]) for k in np.flatnonzero(np.square(span).sum(axis=0) < 1 - 1e-8)]
    listed = ", ".join(involved[:8]) + ", ..." * (len(involved) > 8)
    return Message(
        f"channels {listed} are collinear, so the {len(names):,} channels have rank {len(span):,}; "
        "leave out the redundant ones",
        way_out,
    )


def _leading_signs(columns: FloatArray) -> FloatArray:
    """The sign of each column's largest entry; of the first, if several are as large."""
    leading = np.abs(columns).round(9).argmax(axis=0)
    return np.sign(columns[leading, np.arange(columns.shape[1])])
