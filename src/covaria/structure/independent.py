"""What every structure of the rows provides, and the plainest one: the rows are independent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.variables import Variables
from covaria.decisions import Decision
from covaria.inference.features import Features
from covaria.structure.whitening import Whitening

Fold = tuple[IntArray, IntArray]
"""The rows that are known, and the rows to predict from them."""

FOLDS = 5
HELD_OUT_SHARE = 0.25


class Shown(NamedTuple):
    """Some columns, as a structure sees them when it judges their pairs."""

    variables: Variables
    features: Features
    is_adjusted: bool = False
    """Whether covariates or strata were taken out of the features."""
    classes: IntArray | None = None
    """Where the one column flags a class, each row's class."""


class ProductTest(Protocol):
    """A test whose independent units are not the rows."""

    def prepare(self, features: Features, variables: Variables | None) -> Any:
        """Do what can be done for some columns before their partners are known.

        The features have nothing fitted. A censored time has features but no variables.
        """

    def log_pvalues(self, x: Any, y: Any) -> FloatArray:
        """Test each x with each y. NaN leaves a pair to the test of independent rows."""


@dataclass(frozen=True)
class Structure:
    """Independent rows. Every other structure overrides what differs from them."""

    n: int
    horizon: int | None = field(default=None, kw_only=True)
    """The errors of a forecast so many steps ahead have no longer memory than this."""
    subjects: IntArray | None = field(default=None, kw_only=True)
    """A code for each row, where groups of rows must never predict their own members."""

    resamples: ClassVar[str] = "permutations"

    @property
    def are_independent(self) -> bool:
        return type(self) is Structure

    def take(self, rows: IntArray) -> Self:
        subjects = self.subjects
        if subjects is not None:
            subjects = np.unique(subjects[rows], return_inverse=True)[1]
        return replace(self, n=len(rows), subjects=subjects)

    def decisions(self, pairs: int | None = None) -> list[Decision]:
        """Say how the rows were taken, in so many `pairs` of a table."""
        return []

    # What tests ask. Independent rows leave all of it to the measure.

    def test(self, covariates: Sequence[Variables]) -> ProductTest:
        raise NotImplementedError

    @property
    def judges_pairs(self) -> bool:
        """Whether `signs` and `readings` choose the pairs that get the test. Else all get it."""
        return False

    def signs(self, shown: Shown) -> Any:
        """Find whatever `readings` needs to know about each of these columns."""

    def readings(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Mark the pairs that need `test`, and the pairs for which the data cannot tell."""
        return True, False

    @property
    def order(self) -> IntArray:
        """The rows, as `donors` takes them."""
        return np.arange(self.n)

    def available(self, wanted: int) -> int:
        """Count how many of the resamples that are wanted exist."""
        return wanted

    def donors(self, y: Variables, seed: int, resamples: range) -> IntArray:
        """For each resample, name the row of y from which each row takes its value."""
        raise NotImplementedError

    # What fits ask.

    def folds(self, count: int = FOLDS) -> list[Fold] | None:
        """None means that each row may be predicted from all the others."""
        return None

    def held_out(self, shuffled: IntArray, rng: np.random.Generator) -> BoolArray:
        """Mark the rows, given in a random order, on which to judge a selection."""
        return np.arange(self.n) >= round(self.n * (1 - HELD_OUT_SHARE))

    def profiles(self, values: FloatArray) -> FloatArray:
        """Summarise each of (columns, rows) values for `inflation`."""
        return np.zeros((len(values), 0))

    def inflation(self, profiles: FloatArray, errors: FloatArray) -> FloatArray:
        """Count the rows that are worth one, in each column's product with the errors."""
        return np.ones(len(profiles))

    def whitening(self, errors: FloatArray) -> Whitening | None:
        """Find what takes the memory out of these (outputs, rows) errors, if they have any."""
        return None

    def agreement_on_levels(self, y: FloatArray, predictions: FloatArray) -> float:
        """Give the evidence for a fit that `whitening` would hide, in standard errors."""
        return 0.0

    def agreement(self, y: FloatArray, predictions: FloatArray) -> float:
        """Find the t statistic of the correlation of (rows, outputs) predictions with y.

        Unrelated series agree by chance, so both first lose y's memory. That memory may be just
        what the predictions explain, so a fit that leaves little of it counts on the levels too.
        """
        y, predictions = ((one - one.mean(axis=0)).T for one in (y, predictions))
        on_levels = 0.0
        if (whitening := self.whitening(y)) is not None:
            on_levels = self.agreement_on_levels(y, predictions)
            y, predictions = whitening(y), whitening(predictions)
        norms = np.linalg.norm(y) * np.linalg.norm(predictions)
        correlation = np.vdot(y, predictions) / norms if norms else 0.0
        samples = self.n / self.inflation(self.profiles(predictions), y).mean()
        t = correlation * np.sqrt(max(samples - 2, 1.0) / max(1 - correlation**2, 1e-12))
        return float(max(t, on_levels) if on_levels else t)
