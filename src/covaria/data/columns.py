"""One column of any type, turned into float64 numbers or category codes without losing digits."""

import datetime
import decimal
import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, InputError
from covaria.data.variables import Kind

EXACT_INTEGERS = 2**53
"""Larger integers lose digits as floats, so a column that holds one is first shifted."""

Column = tuple[Kind, FloatArray]


class UnusableColumn(InputError):
    """A column's type has no distances. The message is a reason that follows its name."""


def from_array(cells: NDArray[Any]) -> Column:
    """Convert a one-dimensional array, which may be masked."""
    if isinstance(cells, np.ma.MaskedArray):
        return _with_gaps(from_array(cells.compressed()), ~np.ma.getmaskarray(cells))
    kind = cells.dtype.kind
    if kind in "bf" and cells.itemsize <= 8:
        return Kind.NUMBER, quieted(cells).astype(np.float64, copy=not cells.flags.aligned)
    if kind in "iu":
        return Kind.NUMBER, _from_integers(cells)
    if kind == "f":
        finite = cells[np.isfinite(cells)]
        return Kind.NUMBER, (cells - (_median(finite) if len(finite) else 0)).astype(np.float64)
    if kind in "mM":
        present = ~np.isnat(cells)
        return _with_gaps((Kind.NUMBER, _seconds(cells[present])), present)
    if kind in "US":
        return Kind.CATEGORY, codes_of(cells)
    if kind in "OT":
        if set(map(type, labels := cells.tolist())) == {str}:  # hashing beats sorting every cell
            codes = {label: code for code, label in enumerate(sorted(set(labels)))}
            return Kind.CATEGORY, np.fromiter(map(codes.get, labels), np.float64, len(labels))
        present = np.array([not _is_missing(cell) for cell in cells], np.bool_)
        return _with_gaps(_from_objects(list(cells[present])), present)
    raise UnusableColumn("holds complex numbers" if kind == "c" else f"has type {cells.dtype}")


def quieted(cells: NDArray[Any]) -> NDArray[Any]:
    """Make each NaN a quiet one. R's missing value is a signalling NaN, which `fmax` passes on.

    Adding to one is an invalid operation, so a sum finds it without a copy.
    """
    if cells.dtype.kind != "f":
        return cells
    try:
        with np.errstate(all="ignore", invalid="raise"):
            np.add.reduce(cells, axis=None)
    except FloatingPointError:
        with np.errstate(invalid="ignore"):
            return np.where(np.isnan(cells), np.nan, cells)
    return cells


def from_series(series: Any) -> Column:
    """Convert a Narwhals series."""
    import narwhals as nw

    series, dtype = series.alias("cells"), series.dtype  # Polars takes ^a$ for a pattern
    if dtype.is_nested():
        raise UnusableColumn(f"has the nested type {dtype}")
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        return from_array(np.array(series.to_list(), object))
    present = ~series.is_null().to_numpy()
    if not present.all():  # with nulls in it, an integer column would arrive as floats
        series = series.drop_nulls()
    if not present.any():
        return Kind.NUMBER, np.full(len(present), np.nan)
    if dtype in (nw.String, nw.Categorical, nw.Enum) and not _holds_objects(series):
        column = Kind.CATEGORY, _level_codes(series)
    else:
        if dtype == nw.Datetime and dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        column = from_array(series.to_numpy())
    return _with_gaps(column, present)


def codes_of(labels: NDArray[Any]) -> FloatArray:
    """0, 1, ... in the labels' sorted order, so that the codes do not depend on the rows' order."""
    codes = np.unique(labels, return_inverse=True)[1].astype(np.float64)
    return np.where(labels == labels, codes, np.nan)


def _holds_objects(series: Any) -> bool:
    """Narwhals calls a pandas object column text after looking at its first cells only."""
    return str(series.to_native().dtype) == "object" if series.implementation.is_pandas() else False


def declared_order(series: Any) -> dict[str, int]:
    """The rank of each level of an ordered category; empty for any other Narwhals series."""
    if series.implementation.is_pyarrow() and getattr(series.to_native().type, "ordered", False):
        levels = series.to_native().combine_chunks().dictionary.to_pylist()
    else:  # Narwhals calls pandas' ordered categories an Enum, as Polars does
        levels = (
            getattr(series.dtype, "categories", ()) if type(series.dtype).__name__ == "Enum" else ()
        )
    return {str(level): rank for rank, level in enumerate(levels)}


def _level_codes(series: Any) -> FloatArray:
    import narwhals as nw

    order = declared_order(series)
    # Pandas would spell out every cell of a category, which takes several times as long.
    series = series if series.implementation.is_pandas() else series.cast(nw.String)
    distinct = series.unique()
    labels = zip(distinct.cast(nw.String).to_list(), distinct.to_list(), strict=True)
    levels = [one for _, one in sorted(labels, key=lambda pair: (order.get(pair[0], 0), pair[0]))]
    codes = series.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int64)
    return codes.to_numpy().astype(np.float64)


def _with_gaps(column: Column, present: BoolArray) -> Column:
    if present.all():
        return column
    values = np.full(len(present), np.nan)
    values[present] = column[1]
    return column[0], values


def _median(cells: NDArray[Any]) -> Any:
    """A central value that is itself in the data; a sample of the rows finds one as good."""
    sample = np.sort(cells[:: max(1, len(cells) // 1001)])
    return sample[len(sample) // 2]


def fits_floats(cells: NDArray[Any]) -> bool:
    """Whether these integers convert to float64 exactly."""
    if cells.itemsize < 8 or not cells.size:
        return True
    return bool(cells.min() > -EXACT_INTEGERS and cells.max() < EXACT_INTEGERS)


def _from_integers(cells: NDArray[Any]) -> FloatArray:
    return cells.astype(np.float64) if fits_floats(cells) else _from_median(cells)


def _from_median(cells: NDArray[Any]) -> FloatArray:
    origin = _median(cells)
    difference = cells - origin
    if int(cells.max()) - int(cells.min()) < 2**63:
        return difference.view(np.int64).astype(np.float64)
    wrapped = difference.view(np.uint64)
    return np.where(cells >= origin, wrapped.astype(np.float64), -(-wrapped).astype(np.float64))


def _seconds(times: NDArray[Any]) -> FloatArray:
    """Durations in seconds; timestamps in seconds from a central one."""
    if not len(times):
        return np.empty(0)
    unit, count = np.datetime_data(times.dtype)
    if unit in ("Y", "M"):
        times, unit, count = times.astype(f"{times.dtype.kind}8[D]"), "D", 1
    ticks = times.astype(np.int64)
    values = _from_median(ticks) if times.dtype.kind == "M" else _from_integers(ticks)
    if unit == "generic":
        return values
    return values * (np.timedelta64(count, unit) / np.timedelta64(1, "s"))  # type: ignore[call-overload]


def _is_missing(cell: Any) -> bool:
    if cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return not isinstance(cell, list | np.ndarray) and bool(cell != cell)


def _from_objects(cells: list[Any]) -> Column:
    types = set(map(type, cells))

    def all_are(*classes: type) -> bool:
        return all(issubclass(one, classes) for one in types)

    if all_are(datetime.timedelta, np.timedelta64):
        return from_array(np.array(cells, "m8[us]"))
    if all_are(numbers.Integral, np.bool_) or all_are(decimal.Decimal):
        exact = cells if all_are(decimal.Decimal) else [int(cell) for cell in cells]
        origin = 0 if max(map(abs, exact)) < EXACT_INTEGERS else sorted(exact)[len(exact) // 2]
        return Kind.NUMBER, np.array([cell - origin for cell in exact], np.float64)
    if all_are(numbers.Real, np.bool_, decimal.Decimal):
        return Kind.NUMBER, np.array(cells, np.float64)
    if all_are(datetime.date, np.datetime64):
        return from_array(np.array([_in_utc(cell) for cell in cells], "M8[us]"))
    if all(hasattr(one, "start_time") for one in types):  # pandas periods
        return _from_objects([cell.start_time for cell in cells])
    if all_are(datetime.time):
        today = datetime.date.min
        return _from_objects([datetime.datetime.combine(today, cell) for cell in cells])
    if all_are(numbers.Complex):
        raise UnusableColumn("holds complex numbers")
    if any(issubclass(one, list | tuple | dict | set | np.ndarray) for one in types):
        raise UnusableColumn("holds lists or other nested values")
    text = [cell for cell in cells if isinstance(cell, str)]
    if text and any(issubclass(one, numbers.Real) for one in types):
        raise UnusableColumn(f"mixes numbers with text such as {text[0]!r}")
    return Kind.CATEGORY, codes_of(np.array([str(cell) for cell in cells], np.dtypes.StringDType()))


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)
