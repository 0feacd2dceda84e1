"""The past of some series, as the columns of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.sources import Source, read_singly
from covaria.data.timeline import Timeline
from covaria.data.variables import Block, Kind, Variables


class Lagged(Source):
    """Each column is a series so many ticks earlier, and is made when it is read."""

    def __init__(
        self,
        timeline: Timeline,
        shifted: Mapping[Any, tuple[Variables, int]],
        fills: bool = False,
    ) -> None:
        """If it `fills`, a gap takes the last value known before it."""
        self.timeline, self.shifted, self.fills = timeline, list(shifted.values()), fills
        self.names, self.n_rows = list(shifted), len(timeline.ticks)

    def read(self, positions: IntArray) -> Block:
        def convert(place: int) -> tuple[Kind, FloatArray]:
            series, shift = self.shifted[positions[place]]
            rows = self.timeline.before(shift, series.present()[0] if self.fills else None)
            return series.kind, np.where(rows < 0, np.nan, series.values[0, rows])

        return read_singly(range(len(positions)), convert)
