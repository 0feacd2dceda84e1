"""The inputs that y needs together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from math import log
from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.checks import check_count
from covaria.display import Table, name_column
from covaria.inference.resampling import Rng
from covaria.search.fits import Subset
from covaria.search.ridge import columns_of
from covaria.search.stepwise import Search, Step
from covaria.search.subsets import Candidates
from covaria.tasks.modelling.candidates import MAX_CANDIDATES, Shortlist, shortlisted
from covaria.tasks.options import Duplicates, Switch
from covaria.tasks.results import Result

MAX_ROWS = 5_000
_FAR_BEHIND = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Result):
    """What a selection and a weighting share. Scores are 1 - residual variance / variance."""

    names: list[Hashable]
    """Every input."""
    selected: list[Hashable]
    """In the order of `names`. Empty unless the held-out rows confirm the best inputs."""
    score: float
    """How well the best inputs predict the held-out rows."""
    training_score: float
    """How well they predict the rows that chose them, which flatters them."""
    n_training: int
    n_held_out: int
    linear_score: float = field(default=np.nan, kw_only=True)
    """How well a linear fit to them predicts the held-out rows."""

    def details(self) -> dict[str, Any]:
        return {
            "selected": _plain(self.selected),
            "score": plain_number(self.score),
            "training_score": plain_number(self.training_score),
            "linear_score": plain_number(self.linear_score),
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
            return f"Predictability: {scores}.{self._baselines()}"
        return f"Nothing is selected: {inputs} scored {scores}, which chance can explain."

    def _baselines(self) -> str:
        return "" if np.isnan(self.linear_score) else f" A linear fit: {self.linear_score:.3f}."


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Choice):
    importances: FloatArray
    """For each selected input, how far the training score falls without it."""
    path: list[list[Hashable]]
    """The subsets that the search went through, or the best of each size, from []."""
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

    def summary(self) -> list[str]:
        steps = [
            f"{self._listed(subset)} {score:.3f}"
            if self.search != "forward"
            else f"+{self._listed([name for name in subset if name not in before])} {score:.3f}"
            for before, subset, score in zip(
                self.path, self.path[1:], self.path_scores[1:], strict=False
            )
        ]
        label = "Best of each size" if self.search == "exhaustive" else "Path"
        path = [f"{label}: {' -> '.join(steps[: self.best_step + 1])}"] if steps else []
        outcome = self._verdict(self.path[self.best_step])
        return [outcome, *path]

    def details(self) -> dict[str, Any]:
        steps = zip(self.path, self.path_scores, self.path_held_out_scores, strict=True)
        return super().details() | {
            "search": self.search,
            "path": [
                {
                    "inputs": _plain(subset),
                    "score": float(score),
                    "held_out_score": plain_number(held),
                }
                for subset, score, held in steps
            ],
        }

    def _noun(self) -> str:
        return "column"


def plain_number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _plain(names: Sequence[Hashable]) -> list[Any]:
    return [name if isinstance(name, int) else str(name) for name in names]


def run_search(table: Shortlist, strategy: str, max_inputs: int | None) -> dict[str, Any]:
    """The fields of a `Selection`. Neighbours and the additive fit each propose their best inputs.

    Those that leave less noise stand, unless only the others hold on the held-out rows.
    """
    check_count("max_inputs", max_inputs)
    candidates, labels = table.candidates, table.labels
    search = Search(candidates, strategy, max_inputs)
    path = search.run()
    if smoother := search.smoother(min(path, key=lambda step: step.cost).subset):
        search, candidates, path = smoother, smoother.candidates, smoother.run()
    proposals = _in_order(search, path, _forward_path(candidates, max_inputs))
    verdicts = [candidates.validate(_best(one).subset) for one in proposals]
    first = int(np.argmax([confirmed for _, confirmed in verdicts]))
    steps, (score, confirmed) = proposals[first], verdicts[first]
    best, by_neighbours = _best(steps), steps is path

    def without(gone: int) -> float:
        subset = tuple(index for index in best.subset if index != gone)
        if by_neighbours:
            return search.seen[subset].score
        return 1 - candidates.fits.additive(subset).noise_share()

    def held_out(step: Step) -> float:
        if step is best or not step.subset:
            return score if step is best else 0.0
        if by_neighbours:
            return candidates.validate(step.subset)[0]
        return 1 - candidates.fits.additive(step.subset, candidates.held_out).noise_share()

    selected = best.subset if confirmed else ()
    return table.fields() | {
        "selected": [labels[index] for index in selected],
        "score": score,
        "linear_score": linear_score(candidates, best.subset),
        "training_score": best.score,
        "importances": best.score - np.array(list(map(without, selected)), np.float64),
        "path": [[labels[index] for index in step.subset] for step in steps],
        "path_scores": np.array([step.score for step in steps]),
        "path_held_out_scores": np.array(list(map(held_out, steps))),
        "best_step": steps.index(best),
        "search": search.strategy if by_neighbours else "forward",
        "n_subsets": search.tried,
    }


def linear_score(candidates: Candidates, subset: Subset) -> float:
    return 1 - candidates.fits.linear(subset, candidates.held_out).noise_share() if subset else 0.0


def _best(path: list[Step]) -> Step:
    return min(path, key=lambda step: step.cost)


def _forward_path(candidates: Candidates, max_inputs: int | None) -> list[Step]:
    """The worthwhile steps, less any last ones that only mend the curves of a nearly exact fit."""
    fits = candidates.fits
    subsets: list[Subset] = [()]
    for count in range(1, len(fits.terms) + 1):
        subset = tuple(sorted(columns_of(fits.terms[:count])))
        if subset != subsets[-1] and len(subset) <= (max_inputs or len(subset)):
            subsets.append(subset)
    shares = [1.0, *(fits.additive(subset).noise_share() for subset in subsets[1:])]
    least = _floor(candidates, subsets[-1])
    is_curved = shares[-1] < least / candidates.floor / 2
    while is_curved and len(shares) > 1 and shares[-2] - shares[-1] < least:
        del shares[-1], subsets[-1]
    return [Step(one, -len(one), 1 - share) for one, share in zip(subsets, shares, strict=True)]


def _floor(candidates: Candidates, subset: Subset) -> float:
    """It is relative to what a line leaves, which in a persistent series is little."""
    return candidates.floor * min(candidates.fits.linear(subset).noise_share(), 1.0) + 1e-12


def _in_order(search: Search, near: list[Step], fitted: list[Step]) -> list[list[Step]]:
    """The two paths, the better first. An input that only the neighbours want pays its price."""
    ours, theirs = _best(near), fitted[-1]
    if not theirs.subset:
        return [near]
    if ours.subset == theirs.subset:  # the scores of neighbours mislead where they cannot reach
        return [fitted if 1 - ours.score > _FAR_BEHIND * (1 - theirs.score) else near]
    floor, extra = _floor(search.candidates, theirs.subset), set(ours.subset) - set(theirs.subset)
    price = search.price_of_input(search.n) * len(extra)
    is_better = log(1 - ours.score + floor) + price < log(1 - theirs.score + floor)
    return [near, fitted] if is_better and ours.subset else [fitted, near]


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
    given: Any = None,
    strata: Any = None,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """The inputs that together leave the least noise in y, whatever the form of the function.

    Unlike a screen, it finds inputs that act only together and passes over redundant ones. Forward
    selection proposes inputs, and a search by neighbours starts from them. Both see three quarters
    of the rows, and nothing is selected unless the rest confirm the result.

    Parameters
    ----------
    X : array, frame or source
        Numbers and categories. A subset is judged on the rows where it has no missing cell.
    y : list, array, series, frame or the name of a column of X
        A number, a category or several outputs. Rows where it is missing are left out. A skewed
        number may be judged by its logarithm or its normal scores, and a note then says so.
    search : {"auto", "exhaustive", "stepwise"}
        "auto" tries every subset where that is cheap. "stepwise" adds, drops and swaps inputs,
        and looks two or three inputs ahead when stuck.
    max_inputs : int, optional
        The most to select.
    max_candidates : int
        The search by neighbours sees this many columns: the best by forward selection.
    max_rows : int
        The most rows to search on. More find weaker inputs, and take longer.
    min_rows, categorical
        As in `screen`.
    given, strata
        As in `screen`. The inputs must add to these, and the scores are shares of what these leave.
    serial, time, clusters
        As in `screen`. The end of a series is held out, or whole subjects, and neighbours never
        come from a row's own stretch of time or subject.
    guard, duplicates
        As in `independence_test`.
    rng : int or Generator
        Draws the held-out rows.
    n_jobs, progress
        As in `dependence`.

    Returns
    -------
    Selection
        `.selected` names the inputs, and `.score` is their predictability on the held-out rows.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 5))
    >>> select_inputs(X, X[:, 1] * X[:, 3]).selected
    [1, 3]
    """
    with shortlisted(locals()) as table:
        return Selection(**run_search(table, search, max_inputs))
