"""Sources, which hand out blocks of named, typed columns, and the views that change them."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, InputError, IntArray
from covaria.data import columns
from covaria.data.names import Names, find_columns
from covaria.data.variables import Block, Kind, Variables, join

ColumnType = Literal["date", "ordered"]
Reader = Callable[[IntArray], Block]


class Source(ABC):
    """A table whose columns are read on demand. Reading is safe from several threads."""

    names: Names
    n_rows: int
    annotations: "Source | None" = None
    """Columns that describe the rows, as AnnData's `obs`. They may be named, but are not scored.
    Names are looked up before rows are cut, which drops them."""

    @abstractmethod
    def read(self, positions: IntArray) -> Block:
        """The columns at these positions, in this order."""

    def read_compact(self, positions: IntArray) -> Block:
        """`read`, for a measure that also takes `SparseVariables`."""
        return self.read(positions)

    def compact_cells(self, positions: IntArray) -> IntArray:
        """How many cells `read_compact` returns for each of these columns."""
        return np.full(len(positions), self.n_rows)

    def cells(self, position: int) -> NDArray[Any] | None:
        """A column as the user wrote it, with its labels and dates; None if it is just numbers."""
        return None

    def positions_of(self, type_: ColumnType) -> list[int]:
        """The columns that hold dates or timestamps, or those that are ordered categories."""
        return []

    def underlying(self, positions: IntArray) -> "tuple[Source, IntArray]":
        """The table beneath every view of it, and the columns of that table which these need."""
        return self, positions

    def on_rows(self, rows: IntArray) -> "Source":
        return OnRows(self, rows)

    def named(self, wanted: Any) -> "tuple[Source, IntArray]":
        """The columns or annotations that have these names, and the positions of the former."""
        if self.annotations is None:
            positions = find_columns(self.names, wanted)
            return Subset(self, positions), positions
        count, names = len(self.annotations.names), [*self.annotations.names, *self.names]
        found = find_columns(names, wanted)
        for name in {names[at] for at in found} & set(names[:count]) & set(self.names):
            raise InputError(f"{name!r} is both a column and an annotation; rename one")
        if (found >= count).all():
            return Subset(self, found - count), found - count
        if (found < count).all():
            return Subset(self.annotations, found), found[:0]
        parts = {
            names[at]: Subset(self, np.array([at - count]))
            if at >= count
            else Subset(self.annotations, np.array([at]))
            for at in found.tolist()
        }
        return ColumnSource(parts), found[found >= count] - count

    def variable(self, positions: IntArray) -> Variables:
        """One column as a variable, or several as the coordinates of a vector."""
        return self.as_one(positions).parts[0][1]

    def as_one(self, positions: IntArray) -> Block:
        """`variable`, as a block of one column."""
        block = self.read(positions)
        for place, reason in block.skipped.items():
            raise InputError(f"column {self.names[positions[place]]!r} {reason}")
        pulled_in = {0: sum(block.pulled_in.values())} if block.pulled_in else {}
        return replace(Block.of(self.join(list(block.split().values()))), pulled_in=pulled_in)

    def join(self, columns: list[Variables]) -> Variables:
        return join(columns)


class ColumnSource(Source):
    """Named columns that each come from a source of their own."""

    def __init__(self, sources: Mapping[Hashable, Source]) -> None:
        self.names, self.sources = list(sources), list(sources.values())
        self.n_rows = self.sources[0].n_rows

    def read(self, positions: IntArray) -> Block:
        def convert(place: int) -> columns.Column:
            block = self.sources[positions[place]].read(np.zeros(1, np.int64))
            if block.skipped:
                raise columns.UnusableColumn(block.skipped[0])
            return block.parts[0][1].kind, block.parts[0][1].values[0]

        return read_singly(range(len(positions)), convert)

    def cells(self, position: int) -> NDArray[Any] | None:
        return self.sources[position].cells(0)

    def positions_of(self, type_: ColumnType) -> list[int]:
        return [at for at, source in enumerate(self.sources) if source.positions_of(type_)]


class View(Source):
    """A source that changes how another is read, and keeps its labels and its fast paths."""

    def __init__(self, source: Source) -> None:
        self.source, self.names, self.n_rows = source, source.names, source.n_rows
        self.annotations = source.annotations

    @abstractmethod
    def read_through(self, read: Reader, positions: IntArray) -> Block:
        """`read`, given the wrapped source's way to read plainly or compactly."""

    def read(self, positions: IntArray) -> Block:
        return self.read_through(self.source.read, positions)

    def read_compact(self, positions: IntArray) -> Block:
        return self.read_through(self.source.read_compact, positions)

    def compact_cells(self, positions: IntArray) -> IntArray:
        return self.source.compact_cells(positions)

    def cells(self, position: int) -> NDArray[Any] | None:
        return self.source.cells(position)

    def positions_of(self, type_: ColumnType) -> list[int]:
        return self.source.positions_of(type_)

    def underlying(self, positions: IntArray) -> tuple[Source, IntArray]:
        return self.source.underlying(positions)

    def on_rows(self, rows: IntArray) -> Source:
        return self.over(self.source.on_rows(rows))

    def over(self, source: Source) -> Source:
        """The same view of another source with the same columns."""
        view = copy(self)
        view.source, view.n_rows = source, source.n_rows
        view.annotations = None
        return view

    def join(self, columns: list[Variables]) -> Variables:
        return self.source.join(columns)


class WithCategories(View):
    """A source in which some numeric columns are read as the codes of categories."""

    def __init__(self, source: Source, categorical: Iterable[Hashable] | Hashable) -> None:
        super().__init__(source)
        columns, positions = source.named(categorical)
        self.is_code = np.isin(np.arange(len(source.names)), positions)
        if source.annotations is not None:
            others = [name for name in columns.names if name in source.annotations.names]
            self.annotations = WithCategories(source.annotations, others)

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        named = self.is_code[positions]
        return Block.gather(positions, [(~named, read), (named, self._read_codes)])

    def _read_codes(self, positions: IntArray) -> Block:
        block = self.source.read(positions)
        parts = [
            (places, Variables(Kind.CATEGORY, np.array(list(map(columns.codes_of, some.values)))))
            for places, some in block.parts
        ]
        return replace(block, parts=parts)

    def positions_of(self, type_: ColumnType) -> list[int]:
        return [at for at in self.source.positions_of(type_) if not self.is_code[at]]

    def cells(self, position: int) -> NDArray[Any]:
        cells = self.source.cells(position)
        return self.source.variable(np.array([position])).values[0] if cells is None else cells


class WithRanks(View):
    """A source whose ordered categories are read as their ranks."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.ordered = source.positions_of("ordered")

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        ordered = np.isin(positions, self.ordered)
        return Block.gather(positions, [(~ordered, read), (ordered, self._read_ranks)])

    def _read_ranks(self, positions: IntArray) -> Block:
        block = self.source.read(positions)
        parts = [(places, Variables(Kind.NUMBER, some.values)) for places, some in block.parts]
        return replace(block, parts=parts)


class Subset(View):
    """Some columns of a source. One may stand for a group of columns, which is read as a vector."""

    def __init__(
        self,
        source: Source,
        positions: IntArray,
        groups: Mapping[int, tuple[Hashable, IntArray]] | None = None,
    ) -> None:
        """`groups` gives, for some places in `positions`, a group's name and its members."""
        super().__init__(source)
        every_name, groups = list(source.names), groups or {}  # a range is slow to index
        self.positions, self.names = positions, [every_name[at] for at in positions.tolist()]
        self.members = {at: members for at, (_, members) in groups.items() if len(members) > 1}
        for place, (name, _) in groups.items():
            self.names[place] = name

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        vectors = np.isin(positions, list(self.members))
        ways = [(~vectors, lambda some: read(self.positions[some])), (vectors, self._read_groups)]
        return Block.gather(positions, ways)

    def _read_groups(self, positions: IntArray) -> Block:
        def read(one: IntArray) -> Block:
            try:
                return self.source.as_one(self.members[one.item()])
            except InputError as error:
                return Block(1, [], {0: f"is unusable: {error}"})

        return Block.gather(positions, [(positions == one, read) for one in positions])

    def compact_cells(self, positions: IntArray) -> IntArray:
        return self.source.compact_cells(self.positions[positions])

    def cells(self, position: int) -> NDArray[Any] | None:
        return self.source.cells(int(self.positions[position]))

    def positions_of(self, type_: ColumnType) -> list[int]:
        dated = np.flatnonzero(np.isin(self.positions, self.source.positions_of(type_))).tolist()
        return [at for at in dated if at not in self.members]

    def underlying(self, positions: IntArray) -> tuple[Source, IntArray]:
        members = [self.members[at] for at in self.members.keys() & set(positions.tolist())]
        return self.source.underlying(np.concatenate([self.positions[positions], *members]))


class OnRows(View):
    """Some of the rows of a source."""

    def __init__(self, source: Source, rows: IntArray) -> None:
        super().__init__(source)
        self.rows, self.n_rows = rows, len(rows)
        self.annotations = None

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        return self.source.read(positions).take_rows(self.rows)  # a compact form cannot be cut

    def compact_cells(self, positions: IntArray) -> IntArray:
        return np.full(len(positions), self.n_rows)

    def cells(self, position: int) -> NDArray[Any] | None:
        cells = self.source.cells(position)
        return None if cells is None else cells[self.rows]

    def on_rows(self, rows: IntArray) -> Source:
        return OnRows(self.source, self.rows[rows])


class OneVariable(Source):
    """A variable that is already in memory, as a table of one column."""

    def __init__(
        self, variable: Variables, name: Hashable, cells: NDArray[Any] | None = None
    ) -> None:
        self.only, self.names, self.n_rows, self.original = variable, [name], variable.n, cells

    def read(self, positions: IntArray) -> Block:
        return Block.of(self.only)

    def variable(self, positions: IntArray) -> Variables:
        return self.only

    def cells(self, position: int) -> NDArray[Any] | None:
        return self.original

    def positions_of(self, type_: ColumnType) -> list[int]:
        is_date = self.original is not None and self.original.dtype.kind == "M"
        return [0] if is_date and type_ == "date" else []

    def on_rows(self, rows: IntArray) -> Source:
        cells = None if self.original is None else self.original[rows]
        return OneVariable(self.only.take_rows(rows), self.names[0], cells)


def read_singly(places: Iterable[int], convert: Callable[[int], columns.Column]) -> Block:
    """Convert columns one at a time, and gather them by kind."""
    by_kind: dict[Kind, dict[int, FloatArray]] = defaultdict(dict)
    skipped, width = {}, 0
    for place in places:
        width += 1
        try:
            kind, values = convert(place)
            by_kind[kind][place] = values
        except columns.UnusableColumn as error:
            skipped[place] = str(error)
    parts = [
        (np.array(list(found)), Variables(kind, np.array(list(found.values()))))
        for kind, found in by_kind.items()
    ]
    return Block(width, parts, skipped)
