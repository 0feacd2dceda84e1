"""Every way of handing over the same numbers gives the same answer; bad input says why."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import covaria as cv
from covaria.data.in_memory import plain_numbers

rng = np.random.default_rng(0)
TABLE = rng.integers(0, 100, (60, 4))
TARGET = TABLE[:, 0] ** 2 + rng.normal(size=60)
X = TABLE[:, 0]
NAMED = dict(zip("abcd", TABLE.T, strict=True))
EPOCH = np.datetime64("2024-05-01T00:00:00", "ns")


def scores(table, target=TARGET):
    return cv.screen(table, target, pvalues=False).scores


def read_only(array):
    array = array.astype(float)
    array.setflags(write=False)
    return array


def unaligned(array):
    raw = np.zeros(array.size * 8 + 1, np.uint8)[1:].view(float).reshape(array.shape)
    raw[:] = array
    return raw


LAYOUTS = {
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in [*"bBhHiIlLefdg", ">f8", "O"]},
    "list": np.ndarray.tolist,
    "fortran": lambda a: np.asfortranarray(a, float),
    "strided": lambda a: np.repeat(a.astype(float), 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].astype(float)[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.masked_array,
    "large integers": lambda a: a + 2**62,
    "large unsigned": lambda a: a.astype(np.uint64) + np.uint64(2**64 - 200),
    "beyond 64 bits": lambda a: a.astype(object) + 10**30,
    "timestamps": lambda a: EPOCH + a.astype("m8[ns]"),
    "durations": lambda a: a.astype("m8[D]"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays(layout):
    table, column = LAYOUTS[layout](TABLE), LAYOUTS[layout](X)
    before = np.array(table), np.array(column)
    np.testing.assert_allclose(scores(table), scores(TABLE), atol=1e-12)
    assert cv.dcor(column, TARGET) == pytest.approx(cv.dcor(X, TARGET), abs=1e-12)
    assert (before[0] == table).all()
    assert (before[1] == column).all()


def test_memory_mapped(tmp_path):
    np.save(tmp_path / "t.npy", TABLE.astype(float))
    np.testing.assert_array_equal(scores(np.load(tmp_path / "t.npy", "r")), scores(TABLE))


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda columns: pd.DataFrame(columns).astype({"a": "Int64", "b": "Float32", "c": object}),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns).to_records(index=False),
        lambda columns: pl.DataFrame(columns).cast({"a": pl.Decimal(9, 2), "b": pl.Date}),
    ],
)
def test_frames(make):
    result = cv.screen(make(NAMED), TARGET, pvalues=False)
    assert result.names == list("abcd")
    np.testing.assert_allclose(result.scores, scores(TABLE), atol=1e-12)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(X),
        pd.Index(X),
        pd.array(X),
        pl.Series(X),
        pa.array(X),
        pd.Series(EPOCH + X.astype("m8[ns]")).dt.tz_localize("Asia/Tokyo"),
        pl.Series(EPOCH + X.astype("m8[ns]")).dt.replace_time_zone("Europe/Paris"),
        pl.Series([datetime.time(int(v) // 60, int(v) % 60) for v in X]),
        pl.Series(X.astype("m8[ms]")),
        [datetime.date(2020, 1, 1) + datetime.timedelta(int(v)) for v in X],
        [datetime.timedelta(int(v)) for v in X],
        [decimal.Decimal(int(v)) / 4 for v in X],
        X[:, None],
    ],
)
def test_series(column):
    assert cv.dcor(column, TARGET) == pytest.approx(cv.dcor(X, TARGET), abs=1e-12)


def test_time_counts_in_seconds():
    assert cv.dcov(X.astype("m8[m]"), TARGET) == pytest.approx(cv.dcov(60 * X, TARGET))


GAPPY = [None if row % 7 == 0 else int(value) for row, value in enumerate(X)]
HUGE = [None if value is None else value + 2**62 for value in GAPPY]


@pytest.mark.parametrize(
    "table",
    [
        np.array(GAPPY, float)[:, None],
        np.ma.masked_array(X, np.arange(60) % 7 == 0)[:, None],
        np.array(GAPPY, "m8[s]")[:, None],
        {"x": GAPPY},
        pd.DataFrame({"x": pd.array(GAPPY, "Int64")}),
        pd.DataFrame({"x": pd.array(GAPPY, "Float64")}),
        pd.DataFrame({"x": pd.array(HUGE, "Int64")}),
        pl.DataFrame({"x": HUGE}),
        pa.table({"x": HUGE}),
    ],
)
def test_every_spelling_of_a_missing_cell(table):
    kept = np.arange(60) % 7 > 0
    result = cv.screen(table, TARGET, pvalues=False)
    assert result.n[0] == kept.sum()
    assert result.scores[0] == pytest.approx(scores(X[kept, None], TARGET[kept])[0], abs=1e-12)


def test_names():
    frame = pd.DataFrame(TABLE, columns=["a", "a", "a.1", " Fat "])
    assert cv.screen(frame, "fat").names == ["a", "a.2", "a.1"]
    assert cv.screen(TABLE, 2).names == [0, 1, 3]
    with pytest.raises(ValueError, match="did you mean ' Fat '"):
        cv.screen(frame, "fatt")
    with pytest.raises(ValueError, match="could be the column 'ab' or 'AB'"):
        cv.screen({"ab": X, "AB": X}, "Ab")


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, 2], "x has 3 rows and y has 2"),
        ([], [], "x is empty"),
        (np.empty(0), np.empty(0), "x is empty"),
        ([1j, 2, 3], [1, 2, 3], "complex"),
        ([1, 2, 3], np.array([1j, 2, 3]), "y holds complex"),
        ([1, np.nan, 3], [1, 2, 3], r"x has a missing value \(NaN\) at row 1"),
        ([1, 2, 3], [1, 2, -np.inf], "y holds an infinity at row 2"),
        ([1], [1], "at least 2"),
        ([[1, 2], [3]], [1, 2], "not all of the same length"),
        (np.zeros((2, 2, 2)), [1, 2], "3 dimensions"),
        ([1.5, "n/a", 3], [1, 2, 3], "mixes numbers with text such as 'n/a'"),
        (pd.Series([1, 2, 3]), pd.Series([1, 2, 3], [2, 1, 0]), "indexes of x and y differ"),
    ],
)
def test_bad_pairs(x, y, message):
    with pytest.raises(cv.InputError, match=message):
        cv.dcor(x, y)


def test_bad_options():
    with pytest.raises(TypeError, match="read_table"):
        cv.screen("table.csv", "y")
    with pytest.raises(ValueError, match="did you mean 'pearson'"):
        cv.dependence(X, X, measure="person")
    with pytest.raises(ValueError, match="n_jobs"):
        cv.dcor(X, X, n_jobs=0)
    with pytest.raises(ValueError, match="nan_policy"):
        cv.dcor(X, X, nan_policy="drop")


def test_omitting_missing_rows():
    a, b = [11, 12, 13, 14, 15, np.nan], [21, 22, 23, 24, np.nan, 26]
    assert cv.dcor(a, b, nan_policy="omit") == pytest.approx(1)


@pytest.mark.parametrize(
    "names",
    [
        pd.MultiIndex.from_product([["u", "v"], ["p", "q"]]),
        pd.date_range("2020", periods=4),
        pd.Index([850.0, 852.5, 855.0, 857.5]),
        pd.Index([10, 20, 30, 40]),
    ],
)
def test_any_label_names_a_column(names):
    frame = pd.DataFrame(TABLE, columns=names)
    np.testing.assert_array_equal(scores(frame, names[0]), scores(TABLE, 0))
    np.testing.assert_array_equal(scores(frame, names[:2]), scores(TABLE, [0, 1]))


def test_a_short_target_is_not_taken_for_names():
    with pytest.raises(ValueError, match="X has 10 rows and y has 9"):
        cv.screen(np.tile(TABLE[:10], 20), np.arange(9) % 2)


def test_a_mask_chooses_columns():
    codes = TABLE % 5
    masked = cv.screen(codes, TARGET, categorical=[False, False, False, True])
    np.testing.assert_array_equal(masked.scores, cv.screen(codes, TARGET, categorical=[3]).scores)
    with pytest.raises(ValueError, match="needs 4 entries"):
        cv.screen(codes, TARGET, categorical=True)


def test_periods_and_128_bit_integers_are_numbers():
    periods = pd.Series(pd.period_range("2020-01-01", periods=100, freq="D")[X])
    assert cv.dcor(periods, TARGET) == pytest.approx(cv.dcor(X, TARGET))
    np.testing.assert_allclose(scores(pl.DataFrame(NAMED).cast(pl.Int128)), scores(TABLE))


def test_numbers_left_as_text_are_refused():
    with pytest.raises(ValueError, match="y is text, and is an identifier"):
        cv.dcor(X, TARGET.astype(str))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, np.uint8, np.int16])
@pytest.mark.parametrize("shape", [(5, 20), (40, 3), (67, 29)])
def test_a_row_major_tile_is_turned_over_exactly(dtype, shape):
    table = np.random.default_rng(0).integers(-128, 128, shape).astype(dtype)
    np.testing.assert_array_equal(plain_numbers(table[:, 1:]), table[:, 1:].T)
