"""Formats whose columns come with their types. A library reads each."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.files.formats.opening import DAMAGE
from covaria.files.formats.signatures import damaged
from covaria.files.limits import check_shape

_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, MemoryError, TypeError, *DAMAGE)


@dataclass(frozen=True)
class Typed:
    names: list[str]
    n_rows: int
    decode: Callable[[list[int]], pl.DataFrame]
    """It reads the columns at the given positions."""
    index: Sequence[str] = ()
    """These columns label the rows, by pandas' account."""
    text: Sequence[int] = ()
    """A scan needs these positions of the columns of text."""
    special: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """A scan also needs the positions of the columns of each `ColumnType`."""

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Typed":
        return cls(frame.columns, len(frame), lambda positions: frame[:, positions])


@contextmanager
def decoding(format: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except pl.exceptions.DuplicateError:
        raise InputError(f"this {format} file repeats a column name; rename one") from None
    except NotImplementedError as error:
        raise InputError(f"this {format} file holds what cannot be read ({error})") from None
    except _FAULTS as error:
        raise damaged(format, error) from None


def open_json(content: bytes, by_lines: bool) -> Typed:
    """Nested objects become columns such as size.width."""
    content = re.sub(rb"(?m)^(?:#|//|```).*", b"", content)
    try:
        frame = (pl.read_ndjson if by_lines else pl.read_json)(content, infer_schema_length=None)
    except pl.exceptions.ComputeError:  # Python's parser takes the NaN that it writes
        texts = content.split(b"\n") if by_lines else [content]
        records = [_parsed(text, line) for line, text in enumerate(texts) if text.strip()]
        frame = pl.from_dicts(records if by_lines else records[0], infer_schema_length=None)

    def flattened(column: pl.Series) -> list[pl.Series]:
        if column.dtype != pl.Struct:
            return [column]
        fields = (one.alias(f"{column.name}.{one.name}") for one in column.struct.unnest())
        return [leaf for one in fields for leaf in flattened(one)]

    return Typed.of(pl.DataFrame([leaf for column in frame for leaf in flattened(column)]))


def _parsed(text: bytes, lines_above: int) -> Any:
    try:
        return json.loads(text, parse_constant=lambda word: None if word == "NaN" else float(word))
    except json.JSONDecodeError as error:
        raise InputError(f"line {lines_above + error.lineno:,} is not JSON ({error.msg})") from None


def open_arff(content: bytes) -> Typed:
    from scipy.io.arff import loadarff

    if b"\n{" in content:
        raise InputError("it is sparse ARFF; save the table in the dense form, or as CSV")
    # SciPy would keep a space in front of some of the levels that an attribute lists.
    text = re.sub(r"(?im)^@attr.*", lambda line: re.sub(r",\s+", ",", line[0]), content.decode())
    try:
        records, attributes = loadarff(io.StringIO(text))
    except UnicodeEncodeError:
        raise InputError("only ASCII levels can be read from ARFF; save it as CSV") from None
    except (StopIteration, IndexError):
        raise InputError("this ARFF file lacks its @data, or a row is short") from None
    frame = frame_of(records, False)
    nominal = [name for name in frame.columns if attributes[name][0] == "nominal"]
    columns = (
        one.replace("?", None).cast(pl.Categorical) if one.name in nominal else one for one in frame
    )
    return Typed.of(pl.DataFrame(list(columns)))


def open_npy(content: bytes, transpose: bool) -> Typed:
    return Typed.of(frame_of(np.load(io.BytesIO(content), allow_pickle=False), transpose))


def frame_of(array: np.ndarray, transpose: bool) -> pl.DataFrame:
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
