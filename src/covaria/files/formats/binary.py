"""Parquet, Arrow and .npy files, whose columns come with their types."""

import io
from collections.abc import Callable

import numpy as np
import polars as pl

from covaria.basics import InputError, IntArray
from covaria.data.names import Names
from covaria.files.formats.opening import DAMAGE
from covaria.files.formats.signatures import PANDAS_INDEX, damaged, format_of
from covaria.files.limits import check_shape
from covaria.files.options import Log

_Table = tuple[list[str], int, Callable[[list[int]], pl.DataFrame]]
"""The names, the number of rows, and what decodes the columns at some positions."""


def read_binary(
    content: bytes, choose: Callable[[Names], IntArray], transpose: bool, log: Log
) -> pl.DataFrame:
    """The columns that `choose` picks. Only an array is transposed here."""
    name = str(format_of(content))
    log.form.append(name)
    try:
        names, n_rows, decode = _open(content, transpose)
        kept = [at for at, one in enumerate(names) if not PANDAS_INDEX.fullmatch(one)]
        if len(kept) < len(names) and not transpose:
            log.notes.append("Left out the pandas index.")
        else:
            kept = list(range(len(names)))
        if not kept:
            raise InputError("it has no columns")
        chosen = [kept[at] for at in choose([names[at] for at in kept])]
        check_shape(n_rows, len(chosen))
        return decode(chosen)
    except InputError:
        raise
    except pl.exceptions.DuplicateError:
        raise InputError(f"this {name} file repeats a column name; rename one") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, MemoryError, *DAMAGE) as error:
        raise damaged(name, error) from None


def _open(content: bytes, transpose: bool) -> _Table:
    if content.startswith(b"\xff"):
        return _open_stream(content)
    if format_of(content) == ".npy":
        table = _array(content, transpose).lazy()
    else:
        scan = pl.scan_parquet if content.startswith(b"PAR1") else pl.scan_ipc
        table = scan(io.BytesIO(content))
    names = table.collect_schema().names()

    def decode(chosen: list[int]) -> pl.DataFrame:
        return (table if len(chosen) == len(names) else table.select(pl.nth(chosen))).collect()

    return names, table.select(pl.len()).collect().item(), decode


def _open_stream(content: bytes) -> _Table:
    """Polars cannot scan an Arrow stream. Its first message, whose length leads, is the schema."""

    def decode(chosen: list[int]) -> pl.DataFrame:
        return pl.read_ipc_stream(io.BytesIO(content), columns=chosen)

    schema = content[: 8 + int.from_bytes(content[4:8], "little")]
    names = pl.read_ipc_stream(io.BytesIO(schema)).columns
    return names, len(decode([0])) if names else 0, decode


def _array(content: bytes, transpose: bool) -> pl.DataFrame:
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names and array.ndim == 1 and not transpose:
        columns = {name: array[name] for name in array.dtype.names}
    elif array.ndim in (1, 2) and not array.dtype.names:
        table = array[:, None] if array.ndim == 1 else array
        by_column = table if transpose else table.T
        check_shape(by_column.shape[1], len(by_column))
        columns = {str(at): cells for at, cells in enumerate(by_column)}
    else:
        raise InputError(f"it holds an array of shape {array.shape}; a table has rows and columns")
    return pl.DataFrame([_series(name, cells) for name, cells in columns.items()])


def _series(name: str, cells: np.ndarray) -> pl.Series:
    kind = cells.dtype.kind
    if kind not in "biufmMSU" or cells.ndim != 1:
        raise InputError(f"it holds values of type {cells.dtype}, not real numbers, times or text")
    as_polars_takes = {"f": "f8", "m": "m8[us]", "M": "M8[us]", "S": "U"}
    dtype = as_polars_takes.get(kind, cells.dtype.newbyteorder("="))
    return pl.Series(name, cells.astype(dtype), nan_to_null=True)
