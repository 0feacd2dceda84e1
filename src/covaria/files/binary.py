"""Parquet, Arrow and .npy files, whose columns come with their types."""

import io
import re
from collections.abc import Callable

import numpy as np
import polars as pl

from covaria.basics import InputError, IntArray
from covaria.data.names import Names
from covaria.files.limits import check_shape
from covaria.files.opening import DAMAGE
from covaria.files.options import Log

MAGIC = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff\xff\xff\xff": "Arrow", b"\x93NUMPY": ".npy"}


def format_of(content: bytes) -> str | None:
    # A text file may well start with the name PAR1.
    is_text = re.match(rb"[ -~\t\r\n]{8}", content)
    found = [name for magic, name in MAGIC.items() if content.startswith(magic)]
    return found[0] if found and not is_text else None


def read_binary(
    content: bytes, choose: Callable[[Names], IntArray], transpose: bool, log: Log
) -> pl.DataFrame:
    """The columns that `choose` picks. Only an array is transposed here."""
    name = format_of(content)
    log.form.append(str(name))
    try:
        table = _array(content, transpose).lazy() if name == ".npy" else _scan(content)
        names = table.collect_schema().names()
        kept = [at for at, one in enumerate(names) if not re.fullmatch(r"__index_level_\d+__", one)]
        if len(kept) < len(names) and not transpose:
            log.notes.append("Left out the pandas index.")
        else:
            kept = list(range(len(names)))
        if not kept:
            raise InputError("it has no columns")
        chosen = [kept[at] for at in choose([names[at] for at in kept])]
        check_shape(table.select(pl.len()).collect().item(), len(chosen))
        return (table if len(chosen) == len(names) else table.select(pl.nth(chosen))).collect()
    except InputError:
        raise
    except pl.exceptions.DuplicateError:
        raise InputError(f"this {name} file repeats a column name; rename one") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, MemoryError, *DAMAGE) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"this {name} file is damaged or cut short ({cause})") from None


def _scan(content: bytes) -> pl.LazyFrame:
    if content.startswith(b"PAR1"):
        return pl.scan_parquet(io.BytesIO(content))
    if content.startswith(b"ARROW1"):
        return pl.scan_ipc(io.BytesIO(content))
    return pl.read_ipc_stream(io.BytesIO(content)).lazy()


def _array(content: bytes, transpose: bool) -> pl.DataFrame:
    if re.search(rb"'\|O'", content[: content.find(b"\n")]):
        raise InputError("it holds pickled Python objects, which are unsafe to load")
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
    return pl.Series(
        name,
        cells.astype(as_polars_takes.get(kind, cells.dtype.newbyteorder("="))),
        nan_to_null=True,
    )
