"""Refuses a table that would not fit in memory, before the memory is spent."""

from covaria.basics import InputError
from covaria.data.memory import available_bytes
from covaria.data.variables import MAX_ROWS

MAX_COLUMNS = 2_000_000
BYTES_PER_BYTE = 4
"""While it is decoded, a file is held this many times over."""
BYTES_PER_CELL = 40
BYTES_PER_COLUMN = 4_000


def check_bytes(size: float, free: int, what: str = "it holds", cells: float = 0) -> None:
    needed = max(size * BYTES_PER_BYTE, cells * BYTES_PER_CELL)
    if needed > free:
        raise _too_large(f"{what} {_amount(size)}", needed, free)


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows > MAX_ROWS:
        raise InputError(f"it has {rows:,} rows; the limit is {MAX_ROWS:,}")
    needed, free = (rows * BYTES_PER_CELL + BYTES_PER_COLUMN) * columns, available_bytes()
    if needed > free:
        raise _too_large(f"it has {rows:,} rows and {columns:,} columns", needed, free)


def _too_large(fact: str, needed: float, free: int) -> InputError:
    return InputError(
        f"{fact}, and reading it needs about {_amount(needed)} of memory where {_amount(free)} "
        "is free; save fewer rows or columns, or use a larger machine"
    )


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
