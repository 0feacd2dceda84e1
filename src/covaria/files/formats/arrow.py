"""Parquet and Arrow, with what pandas says of their columns.

PyArrow reads them. Polars' own readers map a file, so that a rewrite kills the process, and they
lose the order of a category.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from covaria.basics import InputError
from covaria.data.arrow import pandas_columns, pandas_index
from covaria.files.formats.typed import Typed

_PERIODS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m"}
_INT96_UNIT = "us"
"""In nanoseconds, Spark's timestamps would wrap around outside the years 1678 to 2261."""


def open_parquet(source: bytes | Path) -> Typed:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(
        pa.BufferReader(source) if isinstance(source, bytes) else source,
        coerce_int96_timestamp_unit=_INT96_UNIT,
    )
    return _typed(
        file.schema_arrow, file.metadata.num_rows, lambda names: file.read(names, use_threads=False)
    )


def open_parts(folder: Path, parts: list[Path]) -> Typed:
    """Subfolders such as year=2024 give a column. A part that lacks a column has gaps there."""
    from pyarrow import dataset, fs

    paths, base = [part.as_posix() for part in parts], folder.as_posix()
    format = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    options = dataset.FileSystemFactoryOptions(base, dataset.HivePartitioning.discover())
    factory = dataset.FileSystemDatasetFactory(fs.LocalFileSystem(), paths, format, options)
    keys = factory.inspect_schemas()[-1]
    schemas = [
        part.physical_schema for part in dataset.dataset(paths, format=format).get_fragments()
    ]
    # Polars also stores a partition's key in its files, where it has its true type.
    stored = {name for schema in schemas for name in schema.names}
    keys = pa.schema([key for key in keys if key.name not in stored])
    try:
        schema = pa.unify_schemas([*schemas, keys], promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise InputError(f"its parts are not of one table ({error})") from None
    partitioning = dataset.HivePartitioning(keys)
    whole = dataset.dataset(
        paths, schema, format, partitioning=partitioning, partition_base_dir=base
    )
    return _typed(
        schema, whole.count_rows(), lambda names: whole.to_table(names, use_threads=False)
    )


def open_arrow(content: bytes) -> Typed:
    opener = pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream
    # Once imported, pandas fails on its own categories of intervals. So hide that type's name,
    # which the schema holds between its length and a zero.
    content = content.replace(b"\x0f\0\0\0pandas.interval\0", b"\x0f\0\0\0pandas_interval\0")
    schema = opener(content).schema

    def read(names: list[str]) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=list(map(schema.get_field_index, names)))
        table = opener(content, options=options).read_all()
        table.validate(full=True)  # The reader trusts the offsets that it finds.
        return table

    _refuse_repeats(schema.names)
    return _typed(schema, len(read(schema.names[:1])), read)


def frame_of_pandas(frame: Any) -> pl.DataFrame:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return _typed(table.schema, len(table), table.select).decode(list(range(table.num_columns)))


def _refuse_repeats(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise InputError("it repeats a column name; rename one")


def _typed(schema: Any, n_rows: int, read: Callable[[list[str]], Any]) -> Typed:
    names, described = schema.names, pandas_columns(schema)
    _refuse_repeats(names)
    for field in schema:  # Older releases of Polars do not mark an Enum as ordered.
        if any(key.startswith(b"_PL_ENUM") for key in field.metadata or ()):
            described[field.name] = {"metadata": {"ordered": True}}

    def decode(positions: list[int]) -> pl.DataFrame:
        chosen = [names[at] for at in positions]
        table = read(chosen).select(chosen)
        columns = zip(chosen, table.columns, strict=True)
        return pl.DataFrame(
            [_series(one, described.get(name, {})).alias(name) for name, one in columns]
        )

    strings = pa.string(), pa.large_string(), pa.string_view()
    text = [at for at, dtype in enumerate(schema.types) if dtype in strings]
    types = list(enumerate(schema.types))
    special = {
        "date": [at for at, one in types if pa.types.is_timestamp(one) or pa.types.is_date(one)],
        "ordered": [at for at, one in types if pa.types.is_dictionary(one)],
    }
    return Typed(names, n_rows, decode, pandas_index(schema), text, special)


def _series(column: Any, described: dict[str, Any]) -> pl.Series:
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([one.storage for one in column.chunks], column.type.storage_type)
    dtype, is_ordered = column.type, (described.get("metadata") or {}).get("ordered", False)
    if pa.types.is_dictionary(dtype):
        whole = column.combine_chunks()
        levels, codes = whole.dictionary, pl.Series(whole.indices)
        return _category(
            _series(pa.chunked_array([levels]), {}), codes, dtype.ordered or is_ordered
        )
    if pa.types.is_timestamp(dtype) and dtype.tz and dtype.tz[0] in "+-":  # Polars takes only names
        column = column.cast(pa.timestamp(dtype.unit, "UTC"))
    if pa.types.is_decimal256(dtype):  # Polars has no type that wide.
        column = column.cast(pa.float64())
    series = pl.Series(column)
    # These are intervals.
    if series.dtype == pl.Struct and series.struct.fields == ["left", "right"]:
        sides = series.struct.unnest().cast(pl.String)
        series = sides["left"] + " to " + sides["right"]
    period = re.fullmatch(r"period\[(.*)\]", str(described.get("numpy_type")))
    if period and period[1] in _PERIODS:  # A period is read as its first moment.
        starts = (
            series.fill_null(np.iinfo(np.int64).min).to_numpy().view(f"M8[{_PERIODS[period[1]]}]")
        )
        return pl.Series(starts.astype("M8[us]" if period[1].islower() else "M8[D]"))
    if described.get("pandas_type") == "categorical":  # Parquet keeps a dictionary of text only
        codes = series.rank("dense") - 1
        return _category(series.drop_nulls().unique().sort(), codes, is_ordered)
    return series


def _category(levels: pl.Series, codes: pl.Series, is_ordered: bool) -> pl.Series:
    labels = levels.cast(pl.String)
    dtype = (
        pl.Enum(labels.drop_nulls().unique(maintain_order=True)) if is_ordered else pl.Categorical
    )
    return labels.cast(dtype).gather(codes)
