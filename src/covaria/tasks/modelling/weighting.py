"""A weight between 0 and 1 for each input."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.checks import check_positive
from covaria.display import Table, name_column
from covaria.inference.resampling import Rng
from covaria.search.stepwise import Search
from covaria.search.weights import descend
from covaria.tasks.modelling.candidates import MAX_CANDIDATES, shortlisted
from covaria.tasks.modelling.selection import Choice, linear_score
from covaria.tasks.options import Duplicates, Switch

MAX_ROWS = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Weighting(Choice):
    weights: FloatArray
    """Each standardised input of `names` has one. The largest is 1, unless all are 0."""
    threshold: float
    """The best inputs are those whose weight reaches this."""
    path_weights: FloatArray
    """(iterations, inputs), on the scale of `weights`."""
    path_scores: FloatArray

    def headline(self) -> str:
        return (
            f"{len(self.selected):,} of {len(self.names):,} columns selected, by weights that "
            f"minimise Muller's U-statistic and reach {self.threshold:g}"
        )

    def table(self) -> Table:
        order = np.argsort(-self.weights, kind="stable")
        order = order[[self.names[position] not in self.skipped for position in order]]
        names, selected = name_column(self.names)[order], set(self.selected)
        chosen = np.array([name in selected for name in names], np.bool_)
        return {"column": names, "weight": self.weights[order], "selected": chosen}

    def summary(self) -> list[str]:
        heavy = list(name_column(self.names)[self.weights >= self.threshold])
        return [self._verdict(heavy)]

    def details(self) -> dict[str, Any]:
        path = {"threshold": self.threshold, "path_scores": self.path_scores.tolist()}
        return super().details() | path


def weight_inputs(
    X: Any,
    y: Any,
    *,
    threshold: float = 0.1,
    max_candidates: int = MAX_CANDIDATES,
    max_rows: int = MAX_ROWS,
    min_rows: int | None = None,
    categorical: Any = None,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Weighting:
    """The weights of the standardised inputs that leave the least noise in y.

    An input along which y changes faster gets more weight, and redundant inputs share theirs.
    Skipped columns get 0. Each step takes O(n^2) time in the rows searched, and O(n) memory.

    Parameters
    ----------
    X, y, max_candidates, max_rows, min_rows, categorical, rng, n_jobs, progress
        As in `select_inputs`, except that a missing input cell costs no row.
    serial, time, clusters, guard, duplicates
        As in `select_inputs`.
    threshold : float
        The least weight of a selected input, as a share of the largest.

    Returns
    -------
    Weighting
        `.weights` follow the columns of X, and `.selected` names those that reach the threshold.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 5))
    >>> weight_inputs(X, X[:, 1] * X[:, 3]).selected
    [1, 3]
    """
    check_positive("threshold", threshold, 1)
    with shortlisted(locals()) as table:
        candidates = table.candidates
        path, scores = descend(candidates, Search(candidates, "stepwise", 2).run()[-1].subset)
        path /= path[-1].max() or 1.0
        heavy = tuple(np.flatnonzero(path[-1] >= threshold).tolist())
        weighted = [one * weight for one, weight in zip(candidates.inputs, path[-1], strict=True)]
        candidates = replace(candidates, inputs=weighted)
        candidates = candidates.smoothed_for(heavy) if heavy else candidates
        score, confirmed = candidates.validate(heavy)
        fit = candidates.cross_fit(heavy, candidates.training) if heavy else None
    path_weights = np.zeros((len(path), len(table.names)))
    path_weights[:, table.positions] = path
    return Weighting(
        weights=path_weights[-1].copy(),
        selected=[table.names[table.positions[index]] for index in heavy if confirmed],
        threshold=float(threshold),
        score=score,
        linear_score=linear_score(candidates, heavy),
        training_score=1 - fit.noise_share() if fit else 0.0,
        path_weights=path_weights,
        path_scores=scores,
        **table.fields(),
    )
