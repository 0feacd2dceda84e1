"""Arrays and frames as sources."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray
from covaria.data import columns
from covaria.data.names import Names, unique_names
from covaria.data.sources import ColumnType, Source, read_singly
from covaria.data.variables import Block, Kind, Variables
from covaria.kernels.cpu.cells import can_transpose, transpose


class ArraySource(Source):
    """A two-dimensional array of any dtype and layout. Only the block being read is copied."""

    def __init__(self, array: NDArray[Any], names: Names | None = None) -> None:
        self.array = array
        self.n_rows = len(array)
        self.names = range(array.shape[1]) if names is None else names

    def read(self, positions: IntArray) -> Block:
        tile = self.array[:, as_slice(positions)]
        numbers = plain_numbers(tile)
        if numbers is not None:
            return Block.of(Variables(Kind.NUMBER, numbers))
        return read_singly(range(len(positions)), lambda place: columns.from_array(tile[:, place]))

    def cells(self, position: int) -> NDArray[Any]:
        return np.asarray(self.array[:, position])

    def positions_of(self, type_: ColumnType) -> list[int]:
        return (
            list(range(len(self.names))) if (type_, self.array.dtype.kind) == ("date", "M") else []
        )


class FrameSource(Source):
    """A pandas, Polars or Arrow table, through Narwhals."""

    def __init__(self, frame: Any, names: Names) -> None:
        self.frame = frame
        self.n_rows = len(frame)
        self.names = unique_names(names)
        dtypes = _dtypes_of(frame)
        self._types = [type(dtype).__name__ for dtype in dtypes]
        # Columns of one numeric type convert in bulk, which matters for wide tables.
        self._bulk_types = [
            type(dtype)
            if (dtype.is_float() or dtype.is_integer()) and "128" not in type(dtype).__name__
            else None
            for dtype in dtypes
        ]

    def read(self, positions: IntArray) -> Block:
        by_type = defaultdict(list)
        for place, position in enumerate(positions.tolist()):
            by_type[self._bulk_types[position]].append(place)
        singly, parts = by_type.pop(None, []), []
        for places in by_type.values():
            numbers = self._read_in_bulk(positions[places])
            if numbers is None:
                singly += places
            else:
                parts.append((np.array(places), Variables(Kind.NUMBER, numbers)))
        rest = read_singly(
            singly, lambda place: columns.from_series(self.frame[:, int(positions[place])])
        )
        return Block(len(positions), parts + rest.parts, rest.skipped)

    def cells(self, position: int) -> NDArray[Any]:
        return np.asarray(self.frame[:, position].to_numpy())

    def positions_of(self, type_: ColumnType) -> list[int]:
        if type_ == "date":
            return [at for at, name in enumerate(self._types) if name.startswith("Date")]
        coded = (at for at, name in enumerate(self._types) if name in ("Enum", "Categorical"))
        return [at for at in coded if columns.declared_order(self.frame[:, at])]

    def _read_in_bulk(self, positions: IntArray) -> FloatArray | None:
        frame = self.frame[:, positions.tolist()]
        tile = frame.to_numpy()
        # Nulls turn integers into floats, which may have cost large ones their last digits.
        rounded = tile.dtype.kind == "f" and frame[:, 0].dtype.is_integer()
        if rounded and (np.abs(tile) >= columns.EXACT_INTEGERS).any():
            return None
        return plain_numbers(tile)


def _dtypes_of(frame: Any) -> list[Any]:
    """Narwhals would take longer over a wide pandas frame's types than a screen over its cells."""
    if not frame.implementation.is_pandas():
        return list(frame.schema.dtypes())
    firsts: dict[Any, int] = {}
    alike = [
        firsts.setdefault(dtype if isinstance(dtype, np.dtype) and dtype.kind != "O" else at, at)
        for at, dtype in enumerate(frame.to_native().dtypes)
    ]
    distinct = list(firsts.values())
    found = dict(zip(distinct, frame[:, distinct].schema.dtypes(), strict=True))
    return [found[at] for at in alike]


def as_slice(positions: IntArray) -> IntArray | slice:
    """A slice where the positions are consecutive, as that selects columns without a copy."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def plain_numbers(tile: NDArray[Any]) -> FloatArray | None:
    """An (n, k) tile as (k, n) floats, or None if its columns need converting one by one."""
    kind = tile.dtype.kind
    if kind not in "biuf" or tile.itemsize > 8:
        return None
    if isinstance(tile, np.ma.MaskedArray):
        numbers = plain_numbers(tile.filled(0))
        return numbers if numbers is None else np.where(np.ma.getmaskarray(tile).T, np.nan, numbers)
    if kind in "iu" and not columns.fits_floats(tile):
        return None
    if abs(tile.strides[0]) > abs(tile.strides[1]) and tile.shape[1] > 1:
        if can_transpose(tile):
            return columns.quieted(transpose(tile))
        tile = np.ascontiguousarray(tile)  # visit each far-flung row once, not once per column
    return np.require(columns.quieted(tile).T, np.float64, ["C", "A"])
