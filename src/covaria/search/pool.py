"""The columns that a selection may take, as features that are built once for any target."""

from copy import copy
from math import log

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.variables import Block, Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.search.blocks import MANY_LEVELS, Blocks, are_copies, level_codes, parts_of, waves_for
from covaria.search.pairs import PairFinder
from covaria.structure import Structure
from covaria.structure.whitening import Whitening

_MOST_AXES = 24


class Pool:
    """`width` is the number of columns, if these are the best of a wider table."""

    def __init__(
        self,
        columns: Block,
        structure: Structure,
        adjustment: Adjustment | None = None,
        width: int | None = None,
    ) -> None:
        self.columns, self.structure, self.adjustment = columns, structure, adjustment
        self.whitening: Whitening | None = None
        self.waves = waves_for(structure.n, columns.width)
        self.blocks = Blocks(list(parts_of(columns, self.waves))).changed(self.changed)
        self.width = width or len(self.blocks)
        self.freedom = structure.n - 1 if adjustment is None else adjustment.freedom
        self.codes = {
            place: level_codes(self._column(place).values[0])
            for place in np.flatnonzero(self.blocks.forms == MANY_LEVELS).tolist()
        }
        self.pairs = PairFinder(self.blocks)
        self.log_shapes = log(max(self.pairs.n_products, self.width) / self.width**2)
        """The log of the number of products, over the square of the number of columns."""
        self._copies: dict[int, IntArray] = {}

    def whitened(self, whitening: Whitening | None) -> "Pool":
        if whitening is None:
            return self
        pool = copy(self)
        pool.whitening = whitening
        pool.blocks = self.blocks.changed(pool.changed)
        vars(pool).pop("profiles", None)
        return pool

    def changed(self, values: FloatArray) -> FloatArray:
        """Take out what is held fixed, and each row's memory of those before it."""
        values = values if self.adjustment is None else self.adjustment.residuals(values)
        return values if self.whitening is None else self.whitening(values)

    @lazy
    def profiles(self) -> FloatArray:
        return self.structure.profiles(self.blocks.values)

    def background(self, chosen: list[int]) -> FloatArray:
        """Sum the other columns along their principal axes, as many slight effects would."""
        if not chosen:  # nothing could mimic them
            return self.blocks.values[:0]
        values, axes = self._principal_axes
        return np.asarray(np.where(np.isin(np.arange(len(values)), chosen), 0.0, axes) @ values)

    @lazy
    def _principal_axes(self) -> tuple[FloatArray, FloatArray]:
        """Give the columns' first features, and their axes beyond the Marchenko-Pastur edge."""
        from scipy.linalg import eigh

        values = self.blocks.values[self.blocks.starts]
        values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
        count, n = values.shape
        gram = values.T @ values if count > n else values @ values.T
        sizes, axes = eigh(gram, subset_by_index=(max(len(gram) - _MOST_AXES, 0), len(gram) - 1))
        is_real = sizes > (1 + np.sqrt(count / n)) ** 2
        sizes, axes = sizes[is_real], axes[:, is_real]
        axes = values @ axes / np.sqrt(sizes) if count > n else axes
        return values, axes.T * np.sqrt(n / (sizes.sum() or 1.0))

    def copies(self, place: int) -> IntArray:
        """The other columns that are this one in other units or labels."""
        if place not in self._copies:
            blocks = self.blocks
            is_suspect = blocks.forms == MANY_LEVELS
            if place not in self.codes:
                crosses = blocks.crosses(blocks.rows(place, blocks.plain[place]))
                own = crosses[:, blocks.starts[place] :].diagonal()
                lengths = np.sqrt(np.outer(own, blocks.grams[blocks.corners]))
                is_suspect = (np.abs(crosses[:, blocks.starts]) > 0.9 * lengths).any(axis=0)
            is_suspect[place] = False
            found = [np.empty(0, np.int64)]
            for places, variables in self.columns.parts if is_suspect.any() else []:
                which, column = np.flatnonzero(is_suspect[places]), self._column(place)
                if len(which) and variables.kind is column.kind is not Kind.VECTOR:
                    found.append(places[which[are_copies(variables.select(which), column)]])
            self._copies[place] = np.concatenate(found)
        return self._copies[place]

    def _column(self, place: int) -> Variables:
        return next(
            variables.select(np.flatnonzero(places == place))
            for places, variables in self.columns.parts
            if place in places
        )
