"""What the prepared forms of a variable have in common."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.inference.moments import Invariants


class Form(ABC):
    """A batch of variables, each standing for an n x n kernel matrix K that is never formed.

    Centred, K is -1/2 times the centred matrix of distances, divided by 2 ** `power`.
    """

    n: int
    diagonal: float
    """1.0 for double centring; 0.0 for U-centring, which leaves the diagonal out."""
    power: FloatArray

    @abstractmethod
    def permuted(self, permutations: IntArray) -> Self:
        """The form of `Variables.permuted`, for a batch of one."""


class Summable(Form):
    """A form whose own sums take O(n), and which so has an analytic p-value."""

    total: FloatArray
    """sum K_ij"""
    variance: FloatArray
    """sum A_ij ** 2, where A is K centred."""
    invariants: Invariants

    @lazy
    def rows(self) -> FloatArray:
        """Each variable has n, unless some are left out, as `measures.distance.gaps` does."""
        return np.full(len(self.total), float(self.n))

    def _copies(self, count: int, *names: str) -> Self:
        """A batch of copies, which holds the usual sums and the named arrays and nothing else."""
        copies = copy.copy(self)
        copies.__dict__ = {"n": self.n, "diagonal": self.diagonal}
        for name in ("power", "total", "variance", *names):
            setattr(copies, name, getattr(self, name).repeat(count, axis=0))
        return copies
