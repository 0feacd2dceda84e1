"""Rank every column of a table by its dependence on a target."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, lazy
from covaria.checks import check_count, check_positive
from covaria.data.sources import Source
from covaria.decisions import InformativeGaps
from covaria.display import Table, name_column
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.messages import Option
from covaria.search.effects import needed
from covaria.tasks.asking import Asked, asking
from covaria.tasks.options import Duplicates, Method, Switch
from covaria.tasks.placement import Device
from covaria.tasks.question import Question
from covaria.tasks.results import LEVEL
from covaria.tasks.scoring import Scorer, rows_needed
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.significance.testing import Testing
from covaria.tasks.tables.against_target import Findings, check_target, score_targets
from covaria.tasks.tables.identifiers import Identifier, likely_subjects
from covaria.tasks.tables.iterative import LEAST_CHOSEN, MOST_CHOSEN, iterate
from covaria.tasks.tables.missingness import informative_gaps
from covaria.tasks.tables.results import TableResult
from covaria.text import counted, some


@dataclass(frozen=True, eq=False, repr=False)
class Screening(TableResult):
    """The arrays follow the order of X's columns, with NaN where a column was skipped."""

    names: list[Hashable]
    scores: FloatArray
    ranking: IntArray
    """Positions in `names`, best first, without the skipped columns."""
    residual_scores: FloatArray | None
    """If iterative: each gain, as a share of what the columns before it left; NaN for a copy."""
    target: list[Hashable]
    """The columns of X that made the target, if it was given by name."""
    n_rows: int
    """The rows that have a target."""
    explained: FloatArray | None = None
    """The share of the target's variance that each column alone accounts for, beyond chance. Given
    covariates, it is a share of what they leave. A group has NaN. It is None for a censored time,
    and for a named measure other than distance correlation."""
    levels: Mapping[Hashable, tuple[Any, Any]] = field(default_factory=dict)
    """Each category that shows a dependence has its levels of the highest and the lowest target.
    That is the longest and the shortest of a censored time, and the rate of the later of two
    classes."""
    highest_in: list[Any] | None = None
    """Against classes: that in which each column is highest; None for a category or a group."""
    gains: FloatArray | None = None
    """If iterative: the share of the target's variance that each column adds to those before it."""
    n_worthwhile: int | None = None
    """If iterative: after so many columns, adding more stops being worth it."""
    inclusion: FloatArray | None = None
    """If iterative: the probability that each column is needed, given the others."""
    stand_ins: Mapping[Hashable, list[Hashable]] = field(default_factory=dict)
    """If iterative: for each chosen column, the others that could take its place, best first."""
    repeats: Mapping[Hashable, Hashable | None] = field(default_factory=dict)
    """If iterative: for each strong column that was left out, the chosen one that it repeats.
    None means that it repeats several together."""
    partners: Mapping[Hashable, Hashable] = field(default_factory=dict)
    """If iterative: for each chosen column that counts only beside another, that other."""

    @lazy
    def informative_gaps(self) -> Mapping[Hashable, float]:
        """The q-value of each column whose being missing predicts the target."""
        return one.qvalues if (one := self.decided(InformativeGaps)) else {}

    def top(self, k: int | None = None) -> list[Hashable]:
        """Name the k best columns. The default is the usual model size, n / log n."""
        check_count("k", k, 0)
        best = self.ranking[: model_size(self.n_rows) if k is None else k]
        return [self.names[position] for position in best.tolist()]

    def needed(self, fdr: float = 0.1) -> list[Hashable]:
        """Name the columns that are needed, given the others, in the order of the ranking.

        Parameters
        ----------
        fdr : float
            The share of the names that may be needless, on average.

        Returns
        -------
        list
            Columns that can stand in for each other are each unsure, so all may be missing here.
        """
        check_positive("fdr", fdr, 1)
        if self.inclusion is None:
            raise InputError(
                "only a selection knows what is needed; pass ", Option("iterative", True)
            )
        kept = self.ranking[np.sort(needed(self.inclusion[self.ranking], fdr))]
        return [self.names[position] for position in kept.tolist()]

    def headline(self) -> str:
        if self.gains is not None:
            return f"{counted(len(self.ranking), 'column')} ranked by what each adds to those above"
        how = "" if self.residual_scores is None else "iteratively "
        return f"{counted(len(self.ranking), 'column')} ranked {how}by {self.estimator}"

    def table(self) -> Table:
        best = self.ranking
        scores = {"column": name_column(self.names)[best], "score": self.scores[best]}
        if self.explained is not None and self.gains is None:
            scores["explained"] = self.explained[best]
        if self.gains is not None:
            worthwhile = np.arange(len(best)) < (self.n_worthwhile or 0)
            steps = {"gain": self.gains[best], "worthwhile": worthwhile}
            if self.inclusion is not None:
                reasons = self.reasons()
                steps["inclusion"] = self.inclusion[best]
                steps["reason"] = name_column(reasons.get(name, "") for name in scores["column"])
            scores = {"column": scores["column"], **steps, "score": scores["score"]}
        figures = self.figures(best)
        if self.highest_in is not None:
            labels = name_column("" if one is None else one for one in self.highest_in)
            scores["highest_in"] = labels[best]
            del figures["direction"]
        for at, end in enumerate(["highest_level", "lowest_level"] * bool(self.levels)):
            ends = (self.levels.get(name, ("", ""))[at] for name in scores["column"])
            figures[end] = name_column(ends)
        return scores | figures

    def summary(self) -> list[str]:
        if self.gains is None or self.n_worthwhile is None:
            return []
        stop = "No column explains more of the target than chance would."
        if self.n_worthwhile:
            explained = self.gains[self.ranking[: self.n_worthwhile]].sum()
            whole = "the target's variance"
            if self.given or self.strata:
                whole = "the variance that the covariates leave,"
            stop = (
                f"Adding stops being worth it after {counted(self.n_worthwhile, 'column')}, at "
                f"{explained:.1%} of {whole} on these rows."
            )
        lines = [f"{stop} Scores and p-values are those of each column alone."]
        for title, names in [("Paired", self.partners), ("Left out", self.repeats)]:
            said = [f"{name} {reason}" for name, reason in self.reasons().items() if name in names]
            lines += [f"{title}: {some(said, 4)}."] * bool(said)
        return lines

    def details(self) -> dict[str, Any]:
        stand_ins = {str(name): list(map(str, rest)) for name, rest in self.stand_ins.items()}
        return super().details() | ({} if self.inclusion is None else {"stand_ins": stand_ins})

    def brief(self) -> Table:
        table, shown = (
            self.table(),
            ("column", "gain", "worthwhile", "inclusion", "score", "reason"),
        )
        return table if self.inclusion is None else {name: table[name] for name in shown}

    def reasons(self) -> dict[Hashable, str]:
        """Say why each weak column was chosen, and why each strong one was left out."""
        reasons = {name: f"counts only with {other}" for name, other in self.partners.items()}
        for name, other in self.repeats.items():
            reasons[name] = f"repeats {'the chosen columns' if other is None else other}"
        for name, others in self.stand_ins.items():
            reasons |= {one: f"can stand in for {name}" for one in others if one not in reasons}
        return reasons


def model_size(n: int) -> int:
    """Fan and Lv (2008) keep so many columns."""
    return int(n / np.log(max(n, 3)))


def screen(
    X: Any,
    y: Any,
    *,
    measure: MeasureLike | None = None,
    pvalues: Switch = "auto",
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
    groups: Mapping[Hashable, Any] | None = None,
    given: Any = None,
    event: Any = None,
    event_value: Any = None,
    iterative: bool | int = False,
    fdr: Procedure = "bh",
    method: Method = "auto",
    n_resamples: int | None = None,
    rng: Rng = 0,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
    client: Any = None,
) -> Screening:
    """Rank the columns of X by their dependence on y.

    Missing cells are left out pair by pair. A column that is constant, has too few rows or is an
    identifier is skipped, and `.skipped` says why.

    Parameters
    ----------
    X : array, frame, SciPy sparse matrix, Dask array, AnnData or `scan` of a file
        One row per sample. Text columns are categories. With AnnData, any name may be one of `obs`.
    y : name, list of names, or data
        The target: a number, a category or a vector. Columns named here are not ranked.
    measure : str, Measure or callable, optional
        As in `independence_test`. A directed measure means column -> target. With `given`,
        "partial_dcor" ranks by partial distance correlation, which has no p-values.
    n_jobs, progress, device
        As in `dependence`.
    pvalues : {"auto", True, False}
        "auto" gives analytic p-values where they exist, permutes where that is cheap, and
        otherwise leaves a note. True permutes wherever it must.
    min_rows : int, optional
        The fewest usable rows that earn a score: by default 30 or half the table, if less.
    categorical : names, optional
        Numeric columns, the target among them, whose values are the codes of categories.
    layer : str, optional
        With AnnData, the layer to use in place of X, or "raw".
    groups : mapping, optional
        A name for each list of columns that is to be ranked as one vector.
    given : name, list of names, or data, optional
        Covariates. Each column is scored and tested for what it says about y beyond them.
    event : name or data, optional
        y is a time that may be censored: this is 1 where the event was seen, and 0 elsewhere.
    event_value : value or list of values, optional
        What marks an event in a column of other values, such as 2 or "Dead".
    iterative : bool or int
        Rank by forward selection: each step takes the column that adds most to those chosen, by a
        curve or together with another. `.gains` holds what each adds, and `.n_worthwhile` where
        that stops paying. `.inclusion`, `.needed()` and `.stand_ins` say how sure each choice is.
        A number limits the steps. Scores and p-values stay marginal.
    fdr : {"bh", "by"}
        Benjamini-Hochberg, or Benjamini-Yekutieli, which holds under any dependence.
    n_resamples : int, optional
        The most resamples for one column. By default the leading columns get as many as their
        q-values need. Columns that are plainly not significant stop early.
    method, rng, serial, guard, duplicates, time, clusters, strata
        As in `independence_test`. The last three may name columns, which are then not ranked.
    client : dask.distributed.Client or address, optional
        A cluster to run on, with the same results. Workers read a `scan` or a Dask array
        themselves; a table in memory is sent to them in pieces.

    Returns
    -------
    Screening
        The findings come first, by the larger of `explained` and their squared score, and then
        the rest by their p-value. A named measure ranks by its score alone.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-1, 1, (300, 50))
    >>> result = screen(x, x[:, 7] ** 2)
    >>> result.top(1), int((result.qvalues < 0.01).sum())
    ([7], 1)
    """
    with asking(locals()) as asked:
        return screen_question(asked, asked.question, min_rows, iterative, layer)


def screen_question(
    asked: Asked, question: Question, min_rows: int | None, iterative: Any, layer: str | None
) -> Screening:
    testing, scorer, found = score_question(asked, question, min_rows, iterative)
    scored = found.against(0, scorer, question.candidates, question.y)
    return screening_of(testing, *scored, iterative, layer)


def score_question(
    asked: Asked, question: Question, min_rows: int | None, iterative: Any, summarise: Any = None
) -> tuple[Testing, Scorer, Findings]:
    """Make the one pass over the table, for a target or for the flags of its classes."""
    check_count("iterative", None if isinstance(iterative, bool | np.bool_) else iterative, 0)
    min_rows = rows_needed(min_rows, asked.n_rows, asked.chosen.measure)
    check_target(question.y, asked.chosen.measure, min_rows)
    testing = asked.testing(question)
    scorer, gap_null = testing.scorer(min_rows), testing.null if testing.wanted else None
    found = score_targets(scorer, question.candidates, question.y, gap_null, summarise)
    return testing, scorer, found


def screening_of(
    testing: Testing,
    pairs: ScoredPairs,
    found: Findings,
    iterative: Any,
    layer: str | None,
    identifiers: Iterable[Identifier] | None = None,
) -> Screening:
    question = testing.question
    source, target, names = question.candidates, question.y, list(question.candidates.names)
    tested = len(names) - len(found.skipped)
    significance = testing.run(pairs, tested)
    strengths, shares = pairs.scores, found.explained.shares
    if testing.ranks_by_test:
        roots = np.sqrt(shares)
        is_larger = roots > np.maximum(strengths.values, 0)
        strengths = replace(strengths, values=np.where(is_larger, roots, strengths.values))
    ranking = testing.ranking(strengths, significance)[:tested]
    more = informative_gaps(names, found.gap_log_pvalues)
    if significance.qvalues is not None:
        more += likely_subjects(
            question, ranking[significance.qvalues[ranking] <= LEVEL], identifiers
        )
    steps = None
    if iterative:
        steps = iterate(question, ranking, _limits(iterative, target.n), testing.options.rng)
        more += steps.decisions
    pulled_in = {names[at]: count for at, count in sorted(found.pulled_in.items())}
    about = testing.fields(significance, *more, of_candidates=pulled_in)
    about["fitted_rows"] = question.rows  # the bands of its plots need the subjects and times too
    return Screening(
        names=names,
        scores=pairs.scores.values,
        n=pairs.scores.n,
        explained=None if np.isnan(shares).all() else shares,
        levels={
            names[at]: _labels(source, at, rows) for at, rows in found.explained.extremes.items()
        },
        ranking=steps.ranking if steps else ranking,
        residual_scores=steps.shares if steps else None,
        **(steps.fields(names) if steps else {}),
        skipped={names[at]: reason for at, reason in sorted(found.skipped.items())},
        directions=pairs.scores.directions,
        highest_in=_class_labels(question, pairs.scores.highest),
        layer=layer,
        target=list(question.target_names),
        n_rows=target.n,
        **about,
        **significance.fields(),
    )


def _limits(iterative: Any, n: int) -> range:
    """Give the least and the most steps."""
    if isinstance(iterative, bool | np.bool_):
        return range(min(model_size(n), LEAST_CHOSEN), MOST_CHOSEN)
    return range(iterative, iterative)


def _labels(source: Source, position: int, rows: IntArray) -> tuple[Any, Any]:
    cells = source.cells(position)
    cells = source.variable(np.array([position])).values[0] if cells is None else cells
    return tuple(cells[rows].tolist())


def _class_labels(question: Question, codes: IntArray | None) -> list[Any] | None:
    if codes is None or question.targets is None:
        return None
    levels, firsts = np.unique(question.y.values[0], return_index=True)
    cells = question.targets.cells(0)
    labels = (levels if cells is None else cells[firsts]).tolist()
    by_code = dict(zip(levels.tolist(), labels, strict=True))
    return [by_code.get(code) for code in codes.tolist()]
