"""All pairs of columns, scored a square tile at a time."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from math import isqrt

import numpy as np

from covaria.basics import BoolArray, slices
from covaria.data.sources import Source
from covaria.data.stored import Columns
from covaria.data.variables import Kind
from covaria.decisions import Decision, Remark
from covaria.executors.jobs import Job, executor
from covaria.tasks.batches import CheckedBlock, Scores
from covaria.tasks.question import Question
from covaria.tasks.scoring import CALL_SECONDS, Scorer

Span = tuple[slice, slice]
"""The rows and the columns of a tile."""

_WIDEST = 384
_BLOCK_CELLS = 1 << 22
_KEPT_CELLS = 1 << 22
"""The prepared columns of a table up to this size are kept; larger ones are prepared per tile."""


class Side:
    """The columns along one side of the matrix, in blocks."""

    def __init__(self, source: Source) -> None:
        self.source, self.names = source, list(source.names)
        self.positions = np.arange(len(self.names))
        self.keeps = len(self.names) * source.n_rows <= _KEPT_CELLS
        self.kept: dict[int, CheckedBlock] = {}

    def block(self, piece: slice, scorer: Scorer) -> CheckedBlock:
        block = self.kept.get(piece.start) or scorer.check(self.source.read(self.positions[piece]))
        if self.keeps:
            self.kept[piece.start] = block
        return block


@dataclass(frozen=True)
class Tile:
    rows: slice
    columns: slice
    scores: Scores
    skipped: dict[Hashable, str]
    kinds: frozenset[Kind]


class Tiling(Job[Span, Tile]):
    """Call it with one of its `tiles`. With one side and a symmetric measure, those cover the
    upper triangle only."""

    def __init__(self, scorer: Scorer, question: Question) -> None:
        self.scorer, self.left = scorer, Side(question.candidates)
        self.right = self.left if question.targets is None else Side(question.targets)
        self.square = self.left is self.right
        self.mirrored = self.square and scorer.measure.symmetric

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left.names), len(self.right.names)

    def using(self, scorer: Scorer) -> "Tiling":
        """It shares the blocks that are kept, so the scorer must check them alike."""
        tiling = copy(self)
        tiling.scorer = scorer
        return tiling

    def tiles(self, width: int | None = None) -> list[Span]:
        width = width or self._usual_width()
        return [
            (rows, columns)
            for rows in slices(self.shape[0], width)
            for columns in slices(self.shape[1], width)
            if not self.mirrored or rows.start <= columns.start
        ]

    def _usual_width(self) -> int:
        n, widths = self.left.source.n_rows, self.shape
        seconds = self.scorer.measure.seconds_per_pair(n, frozenset([Kind.NUMBER]))
        if self.scorer.null and self.scorer.null.is_analytic:
            seconds = max(seconds, 2e-6)  # its sums for each pair of features take room, too
        width = isqrt(int(2 * CALL_SECONDS / seconds))
        if widths[0] * widths[1] * seconds > 0.01:  # enough tiles to share, and a thin diagonal
            width = min(width, max(widths) // 6)
        if not (self.left.keeps and self.right.keeps):
            width = max(width, 16)  # preparing a column again must pay for many pairs
        growth = isqrt(executor().scale)
        return min(width * growth, _WIDEST, int(executor().block_cells(_BLOCK_CELLS)) // n)

    def reads(self, tile: Span) -> list[Columns]:
        sides = zip((self.left, self.right), tile, strict=True)
        return [(side.source, side.positions[piece]) for side, piece in sides]

    def bundle(self, items: Sequence[Span], most_items: int, most_cells: int) -> list[list[Span]]:
        """Squares of tiles: they read the fewest columns, and share them with other squares."""
        across = max(1, min(isqrt(most_items), most_cells // self.cells(items[0])))
        rows, columns = (
            {start: index // across for index, start in enumerate(sorted({t.start for t in side}))}
            for side in zip(*items, strict=True)
        )
        squares = defaultdict(list)
        for tile in items:
            squares[rows[tile[0].start], columns[tile[1].start]].append(tile)
        return list(squares.values())

    def __call__(self, tile: Span) -> Tile:
        rows, columns = tile
        xs = self.left.block(rows, self.scorer)
        ys = xs if self.square and rows == columns else self.right.block(columns, self.scorer)
        scores = self.scorer.score(xs, ys)
        skipped = {
            side.names[piece.start + place]: reason
            for side, piece, block in [(self.left, rows, xs), (self.right, columns, ys)]
            for place, reason in block.skipped.items()
        }
        return Tile(rows, columns, scores, skipped, xs.kinds | ys.kinds)

    def scored(self, tile: Tile) -> BoolArray:
        return self.distinct(tile.rows, tile.columns) & ~np.isnan(tile.scores.values)

    def unscored(self, scored: int, skipped: Collection[Hashable]) -> list[Decision]:
        """Say why fewer pairs have a score than the columns that were not skipped would make."""
        left, right = (
            sum(name not in skipped for name in side.names) for side in (self.left, self.right)
        )
        pairs = left * (right - self.square) // (1 + self.mirrored)
        if pairs <= scored:
            return []
        note = (
            f"No score for {pairs - scored:,} of {pairs:,} pairs: they share fewer than "
            f"{self.scorer.min_rows} rows, or a column is constant on the rows that they share."
        )
        return [Remark(note)]

    def distinct(self, rows: slice, columns: slice) -> BoolArray:
        """Which cells of a part of the matrix are tests: not the diagonal, nor a mirror image."""
        row, column = np.ogrid[rows, columns]
        if self.mirrored:
            return row < column
        return (row != column) | (not self.square)
