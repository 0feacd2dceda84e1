"""Maximal correlation by alternating conditional expectations (Breiman and Friedman, 1985)."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, slices
from covaria.checks import check_range
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import heed_stop, parallel_map
from covaria.kernels.cpu.smoother import SCRATCH_ROWS, smooth
from covaria.kernels.cpu.sorting import sort_columns
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.ranks import coordinate_rows

_CELLS_AT_ONCE = 1 << 15
_PASSES = 20
_SETTLED_ROUNDS = 3
_NOTHING = 1e-20
"""A fit with this mean square, of a target whose own is 1, is only rounding."""


class Smoother:
    """A batch of variables, each coordinate standardised and sorted, to smooth targets on."""

    def __init__(self, variables: Variables) -> None:
        self.kind, self.n = variables.kind, variables.n
        self.points = unit_rows(coordinate_rows(variables)) * np.sqrt(self.n)
        self.width = self.points.shape[1]
        flat = Variables(Kind.NUMBER, self.points.reshape(-1, self.n))
        self.values, self.order = sort_columns(flat.values)

    def fit(self, which: IntArray, axis: int, targets: FloatArray, bass: int) -> FloatArray:
        """The centred smooth of each target on one coordinate of its variable."""
        fits, scratch = np.empty_like(targets), np.empty((SCRATCH_ROWS, self.n))
        columns, is_category = which * self.width + axis, self.kind is Kind.CATEGORY
        heed_stop()
        smooth(self.values, self.order, columns, is_category, int(bass), targets, scratch, fits)
        return fits - fits.mean(axis=1, keepdims=True)


def _mean_squares(rows: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->i", rows, rows) / rows.shape[1]


def _starting_response(points: FloatArray) -> FloatArray:
    """(m, d, n) terms that leave only each variable's first varying coordinate."""
    first = points.any(axis=2).argmax(axis=1)
    return points * (np.arange(points.shape[1]) == first[:, None])[..., None]


def _linear_terms(points: FloatArray, targets: FloatArray) -> FloatArray:
    products = points @ targets[..., None]
    if points.shape[1] == 1:
        return points * (products / points.shape[2])
    return points * (np.linalg.pinv(points @ points.transpose(0, 2, 1), 1e-12) @ products)


def correlation_of_terms(phi: FloatArray, theta: FloatArray) -> FloatArray:
    fit, response = phi.sum(axis=1), theta.sum(axis=1)
    norms = _mean_squares(fit) * _mean_squares(response)
    products = np.einsum("ij,ij->i", fit, response) / fit.shape[1]
    ratios = np.divide(products, np.sqrt(norms), out=np.zeros(len(fit)), where=norms > _NOTHING)
    return np.clip(ratios, 0.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class ACE(Measure[Smoother]):
    """The correlation between smooth transformations of x and y that are fitted to raise it.

    A vector is transformed additively, and a category by a score for each level. The fit starts
    from y, so the two directions differ a little. `covaria.ace_transformations` returns the fit.

    Parameters
    ----------
    bass : int
        From 0 to 10: how far the smoother leans to wide spans.
    tolerance : float
        The fit stops when three rounds in a row give R ** 2 within this of each other.
    max_rounds : int
        Or after this many rounds.
    """

    bass: int = 5
    tolerance: float = 0.01
    max_rounds: int = 20

    name = "ace"
    title = "maximal correlation by ACE"
    symmetric = False
    takes_vectors = True
    takes_categories = True
    least_rows = 5

    def __post_init__(self) -> None:
        check_range((self, "bass"), self.bass, 0, 10, whole=True)
        check_range((self, "tolerance"), self.tolerance, 0, 1)
        check_range((self, "max_rounds"), self.max_rounds, 1, whole=True)

    def prepare(self, variables: Variables) -> Smoother:
        return Smoother(variables)

    def score(self, xs: Smoother, ys: Smoother, pairs: Pairs) -> FloatArray:
        left, right = pairs.indices()
        scores = parallel_map(
            lambda some: correlation_of_terms(*self.transform(xs, ys, left[some], right[some])),
            slices(len(left), _CELLS_AT_ONCE // (xs.n * max(xs.width, ys.width))),
        )
        return np.concatenate(scores).reshape(pairs.shape)

    def transform(
        self, xs: Smoother, ys: Smoother, left: IntArray, right: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """The fitted terms of x and of y, each (pairs, coordinates, n)."""
        if xs.kind is Kind.NUMBER and ys.kind is not Kind.NUMBER:
            # A number is a start that depends on no coding of levels or order of coordinates.
            theta, phi = self.transform(ys, xs, right, left)
            return phi, theta
        tolerance, rounds = self.tolerance, self.max_rounds
        if ys.kind is not Kind.NUMBER:  # the start is arbitrary, so go on until it is forgotten
            tolerance, rounds = tolerance**3, 10 * rounds

        theta = _starting_response(ys.points[right])
        phi = _linear_terms(xs.points[left], theta.sum(axis=1))
        explained, history = np.zeros(len(left)), np.full((_SETTLED_ROUNDS, len(left)), np.nan)
        active = np.arange(len(left))
        for turn in range(rounds):
            terms, response = phi[active], theta[active]
            self._backfit(xs, left[active], response.sum(axis=1), terms, explained[active])
            fit = terms.sum(axis=1)
            varying = self._refit_response(ys, right[active], fit, response)
            phi[active], theta[active] = terms, response
            explained[active] = 1 - _mean_squares(response.sum(axis=1) - fit)
            history[turn % _SETTLED_ROUNDS] = explained
            active = active[varying & ~(np.ptp(history[:, active], axis=0) <= tolerance)]
            if not len(active):
                break
        return phi, theta

    def _backfit(
        self,
        xs: Smoother,
        which: IntArray,
        targets: FloatArray,
        terms: FloatArray,
        explained: FloatArray,
    ) -> None:
        """Replace each term in turn by the smooth of what the others leave, if R ** 2 rises."""
        active, residuals = np.arange(len(which)), targets - terms.sum(axis=1)
        for _ in range(_PASSES if xs.width > 1 else 1):
            before = explained[active]
            for axis in range(xs.width):
                partial = residuals[active] + terms[active, axis]
                fits = xs.fit(which[active], axis, partial, self.bass)
                partial -= fits
                trial = 1 - _mean_squares(partial)
                better = trial > explained[active]
                chosen = active[better]
                terms[chosen, axis], residuals[chosen] = fits[better], partial[better]
                explained[chosen] = trial[better]
            active = active[explained[active] - before > self.tolerance]
            if not len(active):
                return

    def _refit_response(
        self, ys: Smoother, which: IntArray, targets: FloatArray, terms: FloatArray
    ) -> BoolArray:
        """Smooth the targets on y and standardise; returns where there was anything to scale."""
        # The terms have variance 1, so they are first shrunk to their share of the targets.
        shares = np.einsum("ij,ij->i", terms.sum(axis=1), targets) / ys.n
        fits = terms * shares[:, None, None]
        residuals = targets - fits.sum(axis=1)
        for axis in range(ys.width):
            residuals += fits[:, axis]
            fits[:, axis] = ys.fit(which, axis, residuals, self.bass)
            residuals -= fits[:, axis]
        variances = _mean_squares(fits.sum(axis=1))
        varying = variances > _NOTHING
        terms[varying] = fits[varying] / np.sqrt(variances[varying])[:, None, None]
        return varying

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return (2e-5 + 5e-7 * n) * (5 if Kind.VECTOR in kinds else 1)
