"""The inputs that y needs together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.checks import check_count
from covaria.display import Table, name_column
from covaria.executors.threads import running
from covaria.inference.resampling import Rng
from covaria.search.stepwise import Search
from covaria.search.subsets import Candidates
from covaria.tasks.modelling.candidates import MAX_CANDIDATES, shortlist
from covaria.tasks.results import Result, skip_remarks

MAX_ROWS = 5_000


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Result):
    """What a selection and a weighting share. Scores are 1 - residual variance / variance."""

    names: list[Hashable]
    """Every input."""
    selected: list[Hashable]
    """In the order of `names`. Empty unless the held-out rows confirm the best inputs."""
    score: float
    """Of the best inputs, on the held-out rows."""
    training_score: float
    """Of the best inputs, on the rows that chose them, so too high."""
    n_training: int
    n_held_out: int
    skipped: dict[Hashable, str]
    notes: list[str]

    def details(self) -> dict[str, Any]:
        return {
            "selected": _plain(self.selected),
            "score": _number(self.score),
            "training_score": _number(self.training_score),
            "n_training": self.n_training,
            "n_held_out": self.n_held_out,
        }

    def label(self, name: Hashable) -> str:
        """An input, as remarks and plots name it."""
        return str(name)

    def _listed(self, names: Sequence[Hashable]) -> str:
        return "{" + ", ".join(map(self.label, names)) + "}"

    def _verdict(self, best: Sequence[Hashable]) -> str:
        """What the held-out rows say of the best inputs."""
        if not best:
            return "Nothing is selected: no inputs predict the target better than its mean does."
        inputs = self._listed(best)
        if np.isnan(self.score):
            return f"Nothing is selected: too few held-out rows can test {inputs}."
        scores = (
            f"{self.score:.3f} on {self.n_held_out:,} held-out rows, and "
            f"{self.training_score:.3f} on the {self.n_training:,} searched"
        )
        if self.selected:
            return f"Predictability: {scores}."
        return f"Nothing is selected: {inputs} scored {scores}, which chance can explain."


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Choice):
    importances: FloatArray
    """For each selected input, how far the training score falls without it."""
    path: list[list[Hashable]]
    """The subsets that a stepwise search went through, or the best of each size, from []."""
    path_scores: FloatArray
    path_held_out_scores: FloatArray
    best_step: int
    """Where the best subset stands in `path`."""
    search: str
    n_subsets: int

    def headline(self) -> str:
        return (
            f"{len(self.selected):,} of {len(self.names):,} {self._noun()}s selected by residual "
            f"variance ({self.search} search of {self.n_subsets:,} subsets)"
        )

    def table(self) -> Table:
        order = np.argsort(-self.importances, kind="stable")
        names = name_column(self.selected)[order]
        return {self._noun(): names, "importance": self.importances[order]}

    def remarks(self) -> list[str]:
        steps = [
            f"{self._listed(subset)} {score:.3f}"
            for subset, score in zip(self.path[1:], self.path_scores[1:], strict=True)
        ]
        label = "Best of each size" if self.search == "exhaustive" else "Path"
        path = [f"{label}: {' -> '.join(steps[: self.best_step + 1])}"] if steps else []
        outcome = self._verdict(self.path[self.best_step])
        return [outcome, *path, *self.notes, *skip_remarks(self.skipped)]

    def details(self) -> dict[str, Any]:
        steps = zip(self.path, self.path_scores, self.path_held_out_scores, strict=True)
        return super().details() | {
            "search": self.search,
            "path": [
                {"inputs": _plain(subset), "score": float(score), "held_out_score": _number(held)}
                for subset, score, held in steps
            ],
        }

    def _noun(self) -> str:
        return "column"


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _plain(names: Sequence[Hashable]) -> list[Any]:
    return [name if isinstance(name, int) else str(name) for name in names]


def run_search(
    candidates: Candidates, labels: Sequence[Hashable], strategy: str, max_inputs: int | None
) -> dict[str, Any]:
    """The fields of a `Selection` that the search itself decides."""
    check_count("max_inputs", max_inputs)
    search = Search(candidates, strategy, max_inputs)
    path = search.run()
    if smoother := search.smoother(min(path, key=lambda step: step.cost).subset):
        search, candidates, path = smoother, smoother.candidates, smoother.run()
    best_step = int(np.argmin([step.cost for step in path]))
    best = path[best_step]
    held_out = [candidates.validate(step.subset) for step in path]
    score, confirmed = held_out[best_step]
    selected = best.subset if confirmed else ()
    without = [search.seen[tuple(k for k in selected if k != gone)].score for gone in selected]
    return {
        "selected": [labels[index] for index in selected],
        "score": score,
        "training_score": best.score,
        "importances": best.score - np.array(without, np.float64),
        "path": [[labels[index] for index in step.subset] for step in path],
        "path_scores": np.array([step.score for step in path]),
        "path_held_out_scores": np.array([score for score, _ in held_out]),
        "best_step": best_step,
        "search": search.strategy,
        "n_subsets": search.tried,
        "n_training": len(candidates.training),
        "n_held_out": len(candidates.held_out),
    }


def select_inputs(
    X: Any,
    y: Any,
    *,
    search: str = "auto",
    max_inputs: int | None = None,
    max_candidates: int = MAX_CANDIDATES,
    max_rows: int = MAX_ROWS,
    min_rows: int | None = None,
    categorical: Any = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """The inputs that together leave the least noise in y, whatever the form of the function.

    Unlike a screen, it finds inputs that act only together and passes over redundant ones. It
    searches three quarters of the rows, and selects nothing unless the rest confirm the result.

    Parameters
    ----------
    X : array, frame or source
        Numbers and categories. A subset is judged on the rows where it has no missing cell.
    y : list, array, series, frame or the name of a column of X
        A number, a category or several outputs. Rows where it is missing are left out.
    search : {"auto", "exhaustive", "stepwise"}
        "auto" tries every subset where that is cheap. "stepwise" adds, drops and swaps inputs,
        starts from the best of all pairs, and looks two or three inputs ahead when stuck.
    max_inputs : int, optional
        The most to select.
    max_candidates : int
        A wider table is first screened to this many columns by distance correlation.
    max_rows : int
        The most rows to search on. More find weaker inputs, and take longer.
    min_rows, categorical
        As in `screen`.
    rng : int or Generator
        Draws the held-out rows.
    n_jobs, progress
        As in `dependence`.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 5))
    >>> select_inputs(X, X[:, 1] * X[:, 3]).selected
    [1, 3]
    """
    with running(n_jobs, progress):
        table = shortlist(
            X,
            y,
            categorical=categorical,
            min_rows=min_rows,
            max_rows=max_rows,
            max_candidates=max_candidates,
            rng=rng,
        )
        labels = [table.names[position] for position in table.positions]
        found = run_search(table.candidates, labels, search, max_inputs)
    return Selection(names=table.names, skipped=table.skipped, notes=table.notes, **found)
