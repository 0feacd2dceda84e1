"""Repeated measurements: subjects are independent, and the rows of one subject are not."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.timeline import Timeline
from covaria.data.variables import Variables
from covaria.decisions import Decision, TakenAsSubjects
from covaria.inference.resampling import shuffles, uniforms
from covaria.inference.subjects import PanelTest, SubjectTest
from covaria.structure.independent import FOLDS, HELD_OUT_SHARE, Fold, ProductTest, Structure
from covaria.structure.series import Series


@dataclass(frozen=True)
class Subjects(Structure):
    subjects: IntArray = field(kw_only=True)
    """The codes 0, 1, ..., each of which occurs."""

    resamples = "permutations of whole subjects"

    @lazy
    def sizes(self) -> IntArray:
        return np.bincount(self.subjects)

    def decisions(self, pairs: int | None = None) -> list[Decision]:
        return [TakenAsSubjects(len(self.sizes))]

    def test(self, covariates: Sequence[Variables]) -> ProductTest:
        return SubjectTest(self.subjects, covariates)

    @property
    def order(self) -> IntArray:
        """The rows subject by subject, with the smallest subjects first."""
        return np.lexsort((self.subjects, self.sizes[self.subjects]))

    def donors(self, y: Variables, seed: int, resamples: range) -> IntArray:
        """Subjects with equally many rows swap them. If y is one value each, any two swap it."""
        sizes = np.sort(self.sizes)
        firsts, draws = sizes.cumsum() - sizes, uniforms(seed, resamples, len(sizes))
        if (y.values == y.values[:, firsts].repeat(sizes, axis=1)).all():
            return firsts[shuffles(draws, np.array([len(sizes)]))].repeat(sizes, axis=1)
        partners = firsts[shuffles(draws, np.unique(sizes, return_counts=True)[1])]
        return (partners - firsts).repeat(sizes, axis=1) + np.arange(y.n)

    def folds(self, count: int = FOLDS) -> list[Fold]:
        labels, count = self.subjects % count, min(count, len(self.sizes))
        return [((labels != k).nonzero()[0], (labels == k).nonzero()[0]) for k in range(count)]

    def held_out(self, shuffled: IntArray, rng: np.random.Generator) -> BoolArray:
        count = len(self.sizes)
        return (rng.permutation(count) < HELD_OUT_SHARE * count)[self.subjects[shuffled]]

    def profiles(self, values: FloatArray) -> FloatArray:
        """Find how far each column is alike within subjects."""
        squares = np.vecdot(values, values) + 1e-300
        return np.asarray(np.square(self._members @ values.T).sum(axis=0) / squares - 1)[:, None]

    def inflation(self, profiles: FloatArray, errors: FloatArray) -> FloatArray:
        """This is Moulton's (1986) factor."""
        theirs, others = self.profiles(errors).mean(), self.sizes @ self.sizes / self.n - 1
        factors = 1 + profiles[:, 0] * max(theirs, 0.0) / max(others, 1e-9)
        return np.clip(factors, 1.0, self.horizon)

    @lazy
    def _members(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((np.ones(self.n), (self.subjects, np.arange(self.n))))


@dataclass(frozen=True)
class Panel(Subjects):
    """Each subject is a series, and all may follow the same trend."""

    timeline: Timeline

    def take(self, rows: IntArray) -> Self:
        return replace(super().take(rows), timeline=self.timeline.take(rows))

    def decisions(self, pairs: int | None = None) -> list[Decision]:
        return [TakenAsSubjects(len(self.sizes), self.timeline.origin or "its rows")]

    def test(self, covariates: Sequence[Variables]) -> ProductTest:
        return PanelTest(self.subjects, self.timeline, covariates)

    @property
    def order(self) -> IntArray:
        return np.lexsort((self.timeline.ticks, self.subjects, self.sizes[self.subjects]))

    def profiles(self, values: FloatArray) -> FloatArray:
        return np.hstack([super().profiles(values), self._series.profiles(values)])

    def inflation(self, profiles: FloatArray, errors: FloatArray) -> FloatArray:
        by_subject = Subjects(self.n, subjects=self.subjects).inflation(profiles[:, :1], errors)
        return np.maximum(by_subject, self._series.inflation(profiles[:, 1:], errors))

    @lazy
    def _series(self) -> Series:
        return Series(self.n, self.timeline)
