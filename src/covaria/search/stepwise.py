"""The search for the subset of inputs that leaves the least noise.

That is equation 8 of Reyhani and Lendasse, with each weight either 0 or 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from math import comb, inf, log, sqrt

import numpy as np

from covaria.basics import InputError, IntArray, slices
from covaria.checks import check_choice
from covaria.executors.threads import parallel_imap
from covaria.messages import Option
from covaria.search.fits import Subset
from covaria.search.ridge import columns_of
from covaria.search.subsets import MOST_FOR_NEIGHBOURS, Candidates

SEARCHES = ("auto", "exhaustive", "stepwise")
MOST_EXHAUSTIVE = 16
MOST_CANDIDATES = 500
"""A stepwise search starts from all their pairs."""

PRICE, NOISY_PRICE = 2.5, 4.0
"""To be kept, an input must lower log(noise) by PRICE / sqrt(rows * neighbours).

Chance alone moves log(noise) on that scale. A useless input also blurs f, which counts against it.
Under much noise that hardly shows, so the price is higher there.
"""

# Work is counted in rows fitted, so that no choice depends on the machine.
_EXHAUSTIVE_WORK = 300_000
_PAIRS_WORK = 4_000_000
_LOOK_AHEAD_WORK = 500_000
_ROWS_PER_FIT, _LEAST_SAMPLE = 140, 250
_FEW_DIMENSIONS = 4
_BEHIND, _BEHIND_SHARE = 1.3, 8
_MOST_AHEAD = 5
"""Among more inputs, neighbours are too far apart to show one more interaction."""
_FINALISTS = 20
_RUNNERS_UP = 4
_SUBSETS_PER_CALL = 8


@dataclass(frozen=True)
class Step:
    subset: Subset
    cost: float
    score: float
    """The predictability on the training rows."""


class Search:
    """Minimises the log of the noise plus a price for each input, which chance seldom pays."""

    def __init__(
        self, candidates: Candidates, strategy: str, max_inputs: int | None, pool: Subset = ()
    ) -> None:
        self.candidates, self.pool = candidates, pool or candidates.pool
        self.width = len(self.pool)
        self.n = len(candidates.training)
        self.most = min(self.width, max_inputs or self.width)
        subsets = sum(comb(self.width, size) for size in range(1, self.most + 1))
        check_choice("search", strategy, SEARCHES)
        if strategy == "exhaustive" and subsets >= 2**MOST_EXHAUSTIVE:
            raise InputError(
                f"an exhaustive search takes at most {MOST_EXHAUSTIVE} inputs, not {self.width:,}; "
                "use ",
                Option("search", "stepwise"),
                ", or set ",
                Option("max_inputs"),
            )
        least = _ROWS_PER_FIT * len(candidates.folds(candidates.training))
        cheap = subsets * max(self.n, least) <= _EXHAUSTIVE_WORK
        self.strategy = strategy if strategy != "auto" else "exhaustive" if cheap else "stepwise"
        self.seen: dict[Subset, Step] = {(): Step((), log(1 + candidates.floor), 0.0)}
        self.tried = 0
        self.price = PRICE if candidates.smoothing == 1 else NOISY_PRICE
        self.price *= sqrt(candidates.rows_per_sample)
        if candidates.held_fixed and self.pool:  # an input must beat the covariates' neighbours
            alone = self._score([()], candidates.training, "")[0]
            self.seen[()] = Step((), min(alone.cost, self.seen[()].cost), 0.0)

    def price_of_input(self, n: int) -> float:
        return self.price / sqrt(n * self.candidates.neighbours(n))

    def run(self) -> list[Step]:
        """The steps taken from the empty subset; if exhaustive, the best subset of each size."""
        return self._exhaustive() if self.strategy == "exhaustive" else self._stepwise()

    def smoother(self, best: Subset) -> "Search | None":
        """A second search among the best inputs and their runners-up, if y is noisy enough.

        Few neighbours show fine structure. Under much noise, many tell weak inputs from luck.
        """
        candidates = self.candidates.smoothed_for(best) if best else self.candidates
        if candidates.smoothing == self.candidates.smoothing:
            return None
        larger = {index: _with(best, [index]) for index in self.pool if index not in best}
        self._best([best, *larger.values()])
        runners_up = sorted(larger, key=lambda index: self.seen[larger[index]].cost)[:_RUNNERS_UP]
        second = Search(candidates, self.strategy, self.most, _with(best, runners_up))
        second.tried = self.tried
        return second

    def _exhaustive(self) -> list[Step]:
        sizes = range(self.most + 1)
        by_size = [list(combinations(self.pool, size)) for size in sizes]
        self._best((subset for subsets in by_size for subset in subsets), "Trying every subset")
        return [step for step in map(self._best, by_size) if step.cost < inf]

    def _stepwise(self) -> list[Step]:
        path = self._along_forward_selection()
        while True:
            here = path[-1]
            step = self._best(self._one_move_away(here.subset), f"Step {len(path)}")
            if step.cost >= here.cost:
                step = self._best([here.subset, *self._swaps(here.subset)])
            # The best single input can lead away from the best pair, so the first step tries both.
            if step.cost >= here.cost or len(path) == 1:
                step = self._best([step.subset, *self._look_ahead(here.subset, 2)])
            if step.cost >= here.cost:
                step = self._best([here.subset, *self._look_ahead(here.subset, 3)])
            if step.cost >= here.cost:
                return path
            path.append(step)

    def _along_forward_selection(self) -> list[Step]:
        """The first steps are those of the additive fit, as far as each lowers the cost."""
        order = [index for index in columns_of(self.candidates.fits.terms) if index in self.pool]
        path = [self.seen[()]]
        for size in range(1, min(len(order), self.most, MOST_FOR_NEIGHBOURS) + 1):
            if (step := self._best([_with((), order[:size])])).cost < path[-1].cost:
                path.append(step)
            elif size > len(path[-1].subset) + 1:
                break
        return path

    def _one_move_away(self, subset: Subset) -> list[Subset]:
        """The subset itself, and those that drop or add one input."""
        others = [index for index in self.pool if index not in subset and len(subset) < self.most]
        return [subset, *_smaller(subset), *(_with(subset, [new]) for new in others)]

    def _swaps(self, subset: Subset) -> list[Subset]:
        others = [index for index in self.pool if index not in subset]
        subsets = [_with(base, [new]) for base in _smaller(subset) for new in others]
        return subsets if len(subsets) * self.n <= self._affordable(subset) else []

    def _affordable(self, subset: Subset) -> int:
        """It is less in many dimensions or folds, and where the additive fit is well ahead."""
        candidates = self.candidates
        dimension = sum(candidates.inputs[index].shape[1] for index in subset)
        slowness = max(dimension / _FEW_DIMENSIONS, 1) * sqrt(
            len(candidates.folds(candidates.training))
        )
        is_behind = 1 - self.seen[subset].score > _BEHIND * candidates.fitted.noise_share()
        return int(
            _LOOK_AHEAD_WORK / slowness / (_BEHIND_SHARE if is_behind and len(subset) > 2 else 1)
        )

    def _look_ahead(self, subset: Subset, size: int) -> list[Subset]:
        """Additions of several inputs at once, which an interaction needs.

        Where there are many, a sample of the rows picks the finalists.
        """
        others = [index for index in self.pool if index not in subset]
        count, first_pairs = comb(len(others), size), not subset and size == 2
        rows = (_PAIRS_WORK if first_pairs else self._affordable(subset)) // max(count, 1)
        if len(subset) + size > min(self.most, _MOST_AHEAD) or (
            rows < min(self.n, _LEAST_SAMPLE) and not first_pairs
        ):
            return []
        subsets = [_with(subset, added) for added in combinations(others, size)]
        label, rows = "Looking for interactions", max(rows, _LEAST_SAMPLE)
        if rows >= self.n:
            return [self._best([subset, *subsets], label).subset]
        sample = self.candidates.training[np.arange(rows) * self.n // rows]
        steps = sorted(self._score(subsets, sample, label), key=lambda step: step.cost)
        return [step.subset for step in steps[:_FINALISTS]]

    def _best(self, subsets: Iterable[Subset], label: str = "") -> Step:
        """Of equal costs, the first wins."""
        subsets = list(subsets)
        new = [subset for subset in subsets if subset not in self.seen]
        self.seen |= {
            step.subset: step for step in self._score(new, self.candidates.training, label)
        }
        return min((self.seen[subset] for subset in subsets), key=lambda step: step.cost)

    def _score(self, subsets: list[Subset], rows: IntArray, label: str) -> list[Step]:
        def score(subset: Subset) -> Step:
            fit = self.candidates.cross_fit(subset, rows)
            if fit is None:
                return Step(subset, inf, np.nan)
            share, n = fit.noise_share(), len(fit.y)
            # Missing cells leave a sample of the rows, which may be an easy one by luck.
            luck = 2 * sqrt(2 * (1 / n - 1 / len(rows)))
            cost = log(share + self.candidates.floor) + self.price_of_input(n) * len(subset) + luck
            # Copies of a column must tie exactly, whatever their units.
            return Step(subset, round(cost, 10), 1 - share)

        self.tried += len(subsets)
        pieces = slices(len(subsets), _SUBSETS_PER_CALL)
        scored = parallel_imap(lambda piece: list(map(score, subsets[piece])), pieces, label)
        return [step for steps in scored for step in steps]


def _smaller(subset: Subset) -> list[Subset]:
    return [tuple(kept for kept in subset if kept != gone) for gone in subset]


def _with(subset: Subset, added: Iterable[int]) -> Subset:
    return tuple(sorted([*subset, *added]))
