"""A long file reads the same whether or not its plain numbers skip being text."""

import io
import re

import numpy as np
import polars as pl
import pytest

from covaria import InputError
from covaria.files.formats import splitting
from covaria.files.options import FileOptions
from covaria.files.tables import read_file
from covaria.files.wanted import Wanted

ROWS, MIDDLE = 12_000, 6_000


def lines(header="id,a,b,kind,c"):
    a, b, c = np.random.default_rng(0).normal(size=(3, ROWS))
    rows = (f"r{i},{a[i]:.3f},{int(100 * b[i]):04},k{i % 3},{c[i]}" for i in range(ROWS))
    return [header, *rows]


def edited(changes, header="id,a,b,kind,c"):
    rows = lines(header)
    for row, line in changes.items():
        rows[row] = line
    return rows


# Each case: its lines, whether it can have a bulk, and options.
CASES = {
    "plain": (lines(), True, {}),
    "no header": (lines()[1:], True, {}),
    "title and totals": (["Survey", "", *lines(), "", "Total,1,2,,3"], True, {}),
    "named header row": (["a,b,c,d,e", *lines()], True, {"header_row": 2}),
    "far header row": (edited({MIDDLE: "id,1,2,kind,3"}), False, {"header_row": MIDDLE + 1}),
    "gaps": (edited({MIDDLE: ",,7,,", MIDDLE + 1: 'r,"",NaN,k,inf'}), True, {}),
    "spaces and quotes": (edited({MIDDLE: '"r\n,", 1.5,"+7","k,",1e3'}), True, {}),
    "empty column": ([line.replace(",", ",,", 1) for line in lines()], True, {}),
    "empty first column": ([re.sub(r"^\w+|,k\w+", "", line) for line in lines()], True, {}),
    "word in the middle": (edited({MIDDLE: "r,oops,1,k,1"}), False, {}),
    "word near the top": (edited({50: "r,oops,1,k,1"}), True, {}),
    "word near the end": (edited({-50: "r,1,1,k,NA"}), True, {}),
    "word further down": (edited({1500: "r,oops,1,k,1"}), True, {}),
    "blank row": (edited({MIDDLE: ",,,,"}), False, {}),
    "empty line": (edited({MIDDLE: ""}), False, {}),
    "blank rows at the end": ([*lines(), *[",,,,"] * 3000], False, {}),
    "comment": (edited({MIDDLE: "# redone,1,2,k,3"}), True, {}),
    "repeated header": (edited({MIDDLE: "id,a,b,kind,c"}), False, {}),
    "repeated wavelengths": (edited({MIDDLE: "id,4,5,kind,6"}, "id,4,5,kind,6"), True, {}),
    "long integers": (edited({MIDDLE: f"r,1,{2**60 + 1},k,1"}), True, {}),
    "decimal commas elsewhere": ([re.sub(r"k(\d)", r'"\1,5"', line) for line in lines()], True, {}),
    "named decimal mark": (lines(), True, {"decimal": ","}),
    "codes": (lines(), True, {"categorical": ["b"]}),
    "zlib's signature": (["x^" + line for line in lines()], True, {}),
    "ragged": (edited({MIDDLE: "r,1,2"}), False, {}),
}


def outcome(content, categorical=(), **options):
    try:
        chosen = Wanted(categorical=categorical)
        reading = read_file(io.BytesIO(content), FileOptions(**options), chosen)
    except InputError as error:
        return pl.DataFrame(), str(error)
    return reading.frame, reading.account()


@pytest.mark.parametrize("case", CASES)
def test_the_bulk_changes_nothing(case, monkeypatch):
    rows, has_bulk, options = CASES[case]
    content, made, bulk = "\n".join(rows).encode(), [], splitting.Bulk
    as_text, account = outcome(content, **options)
    assert len(as_text) > 0 or case == "ragged"

    monkeypatch.setattr("covaria.files.grid._BAND_CELLS", 1)
    monkeypatch.setattr("covaria.files.grid._LEAST_BAND", 2500)
    monkeypatch.setattr(splitting, "_PIECE_BYTES", 1001)
    monkeypatch.setattr(splitting, "Bulk", lambda *parts: made.append(1) or bulk(*parts))
    in_bulk, bulk_account = outcome(content, **options)
    assert bool(made) == has_bulk
    assert in_bulk.schema == as_text.schema
    assert in_bulk.equals(as_text)
    assert bulk_account == account


def test_a_first_name_may_start_as_zlib_does():
    frame, _ = outcome(b"x^2,y\n1,2\n3,4\n")
    assert frame.to_dict(as_series=False) == {"x^2": [1, 3], "y": [2, 4]}
