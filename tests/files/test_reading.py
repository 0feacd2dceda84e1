"""A file as people save it gives the same frame as a clean one."""

import bz2
import csv
import datetime as dt
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from files.samples import lines_of, read, saved, told, workbook
from polars.testing import assert_frame_equal

from covaria import InputError, ReadingWarning, read_table
from covaria.files.options import FileOptions
from covaria.files.tables import read_file
from covaria.files.wanted import Wanted

pytestmark = pytest.mark.filterwarnings("error::covaria.files.ReadingWarning")

CLEAN = pl.DataFrame(
    {
        "Größe": [1.5, -2.25, 1234.5, 0.125, 7.0, 12345.75, 3.5, 8.25],
        "count": [1200, 3, 45000, 7, None, 1234567, 950, 12],
        "town": ["Köln", "Paris, TX", "Köln", "Oslo", "Oslo", None, "Paris, TX", "Oslo"],
        "day": [dt.date(2024, 1, 1) + dt.timedelta(17 * k) for k in range(8)],
        "y": [0.5, 0.25, 3.0, 4.5, None, 6.5, 7.75, 9.0],
    }
)


def text(delimiter=",", number=str, date=str, missing="", frame=CLEAN, **dialect):
    def spelt(cell):
        if cell is None:
            return missing
        return {str: str, dt.date: date}.get(type(cell), number)(cell)

    out = io.StringIO()
    rows = [frame.columns, *([spelt(cell) for cell in row] for row in frame.rows())]
    csv.writer(out, delimiter=delimiter, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def each_line(change, source=None):
    lines = (source or text()).splitlines()
    return "".join(change(at, line) + "\n" for at, line in enumerate(lines))


def insert(at, line):
    lines = text().splitlines(keepends=True)
    return "".join([*lines[:at], line + "\n", *lines[at:]])


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return out.getvalue()


def account(content):
    return "\n".join(read_file(io.BytesIO(content.encode()), FileOptions(), Wanted()).account())


ROWS = [CLEAN.columns, *CLEAN.rows()]
SPELLINGS = {
    "clean": text(),
    "tabs": text("\t"),
    "pipes": text("|"),
    "spaces": text(" ", missing="NA"),
    "aligned": text(" ", missing="NA").replace(" ", "   ").replace(",   TX", ", TX"),
    "semicolons": text(";"),
    "decimal commas": text(";", lambda x: str(x).replace(".", ",")),
    "quoted decimal commas": text(",", lambda x: str(x).replace(".", ",")),
    "thousands commas": text(",", "{:,}".format),
    "thousands points": text(";", german),
    "thousands spaces": text(";", lambda x: german(x).replace(".", "\u202f")),
    "thousands apostrophes": text(";", lambda x: f"{x:,}".replace(",", "'")),
    "per cent": text(",", "{}%".format),
    "dollars": text(",", lambda x: f"{'-' * (x < 0)}${abs(x):,}"),
    "pounds": text(",", "£{}".format),
    "euros": "Title\n" + text(";", lambda x: german(x) + " €"),
    "currency codes": text(",", "CHF {}".format),
    "units": text(",", "{} kg".format),
    "accounting": text(",", lambda x: f"(${-x:,})" if x < 0 else f"${x:,} "),
    "true minus": text(",", lambda x: str(x).replace("-", "\u2212")),
    "exponents": text(",", "{:.8E}".format),
    "full-width digits": text().replace("950", "\uff19\uff15\uff10"),
    "padding": text().replace("Oslo", "Oslo\0", 1),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "windows-1252": text(";", lambda x: german(x) + " €").encode("cp1252"),
    "decomposed accents": text().replace("ö", "o\u0308", 2),
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "mixed line ends": text().replace("\n", "\r\n", 3).replace("9.0\n", "9.0\r"),
    "no final line end": text().rstrip(),
    "title": "Survey of towns\n\n" + text(),
    "padded title": "Survey,,,,\n,,,,\n" + text(),
    "title with a quote": 'The 5" survey, part 2\n' + text(";"),
    "export details": "Exported,2024-05-01\nRows,8\nBy,Ann\n" + text(),
    "comments": "# made by a logger, v2\n# a, b, c, d, e, f, g\n" + text(),
    "long comments": "# a remark\n" * 300 + text(),
    "commented header": "# about\n# " + text(),
    "comment among rows": insert(3, "# restart"),
    "group names": "Sizes,,Place,,Result\n" + text(),
    "sep line": "sep=;\n" + text(";"),
    "code fence": "```csv\n" + text() + "```\n",
    "footnote": text() + "\nSource: the census\n",
    "empty rows": "\n" + insert(3, "") + "\n\n",
    "rows of spaces": insert(3, "   "),
    "rows of separators": insert(1, ",,,,") + ",,,,\n,,,,\n",
    "repeated header": insert(4, ",".join(CLEAN.columns)),
    "trailing columns": each_line(lambda at, line: line + ",,"),
    "trailing separator in rows": each_line(lambda at, line: line + "," * (at > 0)),
    "trailing separator in header": each_line(lambda at, line: line + "," * (at == 0)),
    "leading column": each_line(lambda at, line: "," + line),
    "spaces around cells": text(";").replace(";", " ; "),
    "space before quotes": text("\t", quoting=csv.QUOTE_ALL).replace("\t", ", "),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "single quotes": text(quoting=csv.QUOTE_ALL, quotechar="'"),
    "r write.csv": each_line(lambda at, line: f'"{at or ""}",{line}', text(missing="NA")),
    "r write.table": each_line(
        lambda at, line: f'"car {at}"\t' * (at > 0) + line, text("\t", missing="NA")
    ),
    "pandas index": CLEAN.to_pandas().to_csv(),
    "pandas index saved twice": each_line(lambda at, line: f"{at or 'Unnamed: 0'},{line}"),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "zip": zipped(text()),
    "parquet": saved(CLEAN.write_parquet),
    "arrow": saved(CLEAN.write_ipc),
    "arrow stream": saved(CLEAN.write_ipc_stream),
    "excel": workbook(data=ROWS),
    "excel text": workbook(s=list(csv.reader(io.StringIO(text(",", german))))),
    "excel with a cover and a title": workbook(cover=[["Hi"]], data=[["Towns"], [], *ROWS]),
    **{
        f"missing as {word}": text(missing=word)
        for word in ["NA", "N/A", "NaN", "null", "NULL", "#N/A", "?", "-", ".", " ", "#DIV/0!"]
    },
    **{
        f"dates as {form}": text(date=lambda day, form=form: day.strftime(form))
        for form in [
            *["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d-%m-%Y", "%d %b %Y"],
            *["%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%a, %d %b %Y", "%Y-%m-%dT00:00:00Z"],
        ]
    },
}


ABOVE = ["euros", "title", "padded title", "title with a quote", "export details", "comments"]
ABOVE += ["long comments", "commented header", "group names", "code fence"]
INDEXED = ["r write.csv", "r write.table", "pandas index", "pandas index saved twice"]
REMARKS = {
    **dict.fromkeys([*ABOVE, "excel with a cover and a title"], "above the header.*header_row="),
    **dict.fromkeys(INDEXED, r'labels the rows; columns="index,\*"'),
    "missing as -": 'read as missing; zero="-"',
    "windows-1252": "read as Windows-1252.*encoding=",
    "comment among rows": "1 row of comments.*keep_rows=True",
    "footnote": "1 row of notes.*keep_rows=True",
    "empty rows": "1 row without cells.*keep_rows=True",
    "rows of spaces": "1 row without cells.*keep_rows=True",
    "repeated header": "the header again.*keep_rows=True",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_clean_frame_and_warns_of_what_was_left_out(name):
    if name in REMARKS:
        frame, remarks = told(SPELLINGS[name])
        assert re.search(REMARKS[name], remarks)
    else:
        frame = read(SPELLINGS[name])
    assert_frame_equal(frame, CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (insert(1, "m,pieces,,,kg"), "units or descriptions, from row 2"),
        (text() + "13598.375,1281739,Total,,31.5\n", "totals, from row 10"),
        (text().replace("Oslo", "OSLO", 1), "'OSLO' as 'Oslo'"),
        (text().replace("7.0,,", "7.0,pending,"), "'count'.*'pending'.*row 6.*missing"),
        (text().replace("8.25", '"8,25"'), "both decimal points and decimal commas"),
    ],
)
def test_a_judgement_gives_the_clean_frame_and_a_warning(content, cause):
    with pytest.warns(ReadingWarning, match=cause):
        assert_frame_equal(read(content), CLEAN)


def test_the_account_says_what_was_read_and_left_out():
    told = account("Survey\n" + each_line(lambda at, line: f"{at or ''};{line}", text(";", german)))
    assert "8 rows and 5 columns (3 numeric, 1 text, 1 date or time)" in told
    assert "UTF-8, semicolon-separated, decimal commas" in told
    assert "'Survey'" in told and "header in row 2" in told and "labels the rows" in told


@pytest.mark.parametrize(
    ("content", "option", "options", "expected"),
    [
        ("a;b\n1,234;1\n2,345;2\n", "decimal=", {"decimal": ","}, [1.234, 2.345]),
        ("a\tb\n1,234\t1\n2,345\t2\n", "decimal=", {"decimal": "."}, [1234, 2345]),
        ("a;b\n1.234;1\n950;2\n", "decimal=", {"decimal": ","}, [1234, 950]),
        (
            "a,b\n01/02/2024,1\n03/02/2024,2\n",
            "date_format=",
            {"date_format": "%m/%d/%Y"},
            [dt.date(2024, 1, 2), dt.date(2024, 3, 2)],
        ),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(content, option, options, expected):
    with pytest.raises(InputError, match=rf"column 'a', row 2.*{option}"):
        read(content)
    assert read(content, **options)["a"].to_list() == expected
    assert read(content, exclude="a").columns == ["b"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1.234;0,5\n950;1,5\n", [1234, 950]),
        ("a;b\n1.234;0.5\n950;1.5\n", [1.234, 950]),
        ("a\tb\n1,234\t0.5\n950\t1.5\n", [1234, 950]),
        ("a,b\n1.234,1\n2.345,7\n", [1.234, 2.345]),
        ('a,b\n"1,234",1\n950,7\n', [1234, 950]),
        ('a,b\n"12,34,567",1\n950,7\n', [1234567, 950]),
        ("a,b\n01/02/2024,13/02/2024\n", [dt.date(2024, 2, 1)]),
        ("a,b\n01/02/2024,02/13/2024\n", [dt.date(2024, 1, 2)]),
        ("a,b\n01.02.2024,1\n", [dt.date(2024, 2, 1)]),
        ("a,b\n2024-02,1\nMar 2024,2\n", [dt.date(2024, 2, 1), dt.date(2024, 3, 1)]),
        ("a,b\n1/13/2024 12:30 AM,1\n", [dt.datetime(2024, 1, 13, 0, 30)]),
        ("a,b\n2024-01-13 01:00:00.25+02:00,1\n", [dt.datetime(2024, 1, 12, 23, 0, 0, 250000)]),
        ("a,b\n7:30,1\n1:05 pm,2\n", [dt.time(7, 30), dt.time(13, 5)]),
        ("a,b\n25:30:00,1\n", [dt.timedelta(hours=25.5)]),
        ("a\n18,4\n19\n2,25\n", [18.4, 19, 2.25]),
        ("a\nNew York\nOslo\nSan Jose\n", ["New York", "Oslo", "San Jose"]),
        ('a\n1.5\n""\n2\n', [1.5, None, 2]),
        ("Title\na\n1\n5\n", [1, 5]),
        ("By,Ann\nRows,2\n\na,b\n1,2\n5,3\n", [1, 5]),
        ("a,b\n9007199254740993,1\n9007199254740995,2\n", [2**53 + 1, 2**53 + 3]),
        ("a,b\nTRUE,1\nfalse,2\nNA,3\n", [True, False, None]),
        ("a,b\nAA,1\nAa,2\naa,3\nNone,4\nNa,5\n", ["AA", "Aa", "aa", "None", "Na"]),
        ("a,b\n1st,1\n2nd,2\n3rd,3\n", ["1st", "2nd", "3rd"]),
        ("a,b\n#ff0000,1\n#00ff00,2\n#0000ff,4\n", ["#ff0000", "#00ff00", "#0000ff"]),
        ('a,b\n5" pipe,1\n"two\nlines",2\n', ['5" pipe', "two\nlines"]),
        ('a,b\n"say \\"hi\\", then",1\n"x",2\n', ['say "hi", then', "x"]),
        ("a,b\nTotal,1\nPart,2\nPart,5\nTotal,3\n", ["Total", "Part", "Part", "Total"]),
        ("a,b\nx,y\nu,v\n", ["x", "u"]),
        ("a,b\nNA,NA\n1,2\n3,5\n", [None, 1, 3]),
        ("a,b\n inf,1\n2,5\n", [np.inf, 2]),
    ],
)
def test_small_files(content, expected):
    assert told(content)[0]["a"].to_list() == expected


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("a,a,b,a\n1,2,3,4\n", ["a", "a.1", "b", "a.2"]),
        ("a,,b\n1,2,3\n", ["a", "column 2", "b"]),
        ("fat,850,852\n1.5,2.5,3.5\n2.5,1.5,0.5\n", ["fat", "850", "852"]),
        ("2019,2020,2021\n1.5,2.5,9.5\n2.5,1.5,7.5\n", ["2019", "2020", "2021"]),
        ("0,1\n1.5,2.5\n2.5,1.5\n", ["0", "1"]),
        (",0,1,2\n0,1.5,2.5,9.5\n1,2.5,1.5,7.5\n", ["0", "1", "2"]),
        ("land,1/22/20,1/23/20\nChad,1,2\nPeru,3,5\n", ["land", "1/22/20", "1/23/20"]),
        (",a\n2024-01-01,1\n2024-01-02,5\n", ["index", "a"]),
        ("#,a\n1,1.5\n2,5.5\n", ["#", "a"]),
        ("# a b\n1.5 2.5\n3.5 1.5\n", ["a", "b"]),
        ("PAR1,b\n1,2\n", ["PAR1", "b"]),
        ("^a.*$,*\n1,2\n", ["^a.*$", "*"]),
        ("x,m\n1,2\n3,5\n", ["x", "m"]),
    ],
)
def test_names(content, names):
    assert told(content)[0].columns == names


@pytest.mark.parametrize(
    "content",
    [
        "5.1,3.5,1.4\n4.9,3.0,1.2\n4.7,3.2,1.3\n",
        "5.1 3 1\n4.9 3 9\n4.7 2 1\n",
        "5.1\n4.9\n4.7\n",
        "5.1,3.5,iris\n4.9,3.0,iris\n4.7,3.2,rose\n",
        "# a remark\n5.1,1\n4.9,3\n4.7,2\n",
    ],
)
def test_a_file_without_names_keeps_its_first_row(content):
    frame, remarks = told(content)
    assert frame["0"].to_list() == [5.1, 4.9, 4.7] and "Found no names" in remarks
    assert told(content, header_row=0)[0]["0"].to_list() == [5.1, 4.9, 4.7]


def test_options_overrule_the_guesses():
    assert read("a,b\nc,d\n1,2\n", header_row=2).columns == ["c", "d"]
    assert read("a,b:c\n1:2\n", delimiter=":").columns == ["a,b", "c"]
    assert read("вес,b\n1,2\n".encode("cp1251"), encoding="cp1251").columns == ["вес", "b"]
    assert read("a,b\n20240131,7\n", date_format="%Y%m%d").row(0) == (dt.date(2024, 1, 31), 7)
    assert read("a,b\n01,7\n1,8\n", categorical="a")["a"].to_list() == ["01", "1"]
    book = workbook(one=ROWS, Two=[["a"], [1]])
    assert read(book, sheet="two").columns == read(book, sheet=2).columns == ["a"]


@pytest.mark.parametrize("delimiter", [",", ";", " "])
def test_a_very_wide_table_below_a_title(delimiter):
    rows = [[f"gene_{at}" for at in range(4000)], ["1.5"] * 4000, ["2.5"] * 4000]
    frame, _ = told("Expression\n" + "".join(delimiter.join(row) + "\n" for row in rows))
    assert frame.columns == rows[0] and frame.row(1) == (2.5,) * 4000


def test_types_come_from_every_row():
    frame = read("a,b\n" + "1,2\n" * 30_000 + "1.5,2\n")
    assert frame["a"][-1] == 1.5 and frame["b"].dtype == pl.Int64


def test_many_words_among_few_numbers_make_a_category_and_say_so():
    with pytest.warns(ReadingWarning, match="'rooms' is a category.*'many'"):
        frame = read("rooms,y\n" + "1,1\n2,5\n3,2\nmany,7\n" * 10)
    assert frame["rooms"].null_count() == 0


def test_a_stray_word_in_the_first_row_is_no_header():
    with pytest.warns(ReadingWarning, match="'lost'"):
        frame = read("id,y\nS1,lost\nS2,2.5\nS3,3.5\nS4,1.5\nS5,7.5\n")
    assert frame["y"].to_list() == [None, 2.5, 3.5, 1.5, 7.5]


def test_numbers_stored_as_text_in_a_typed_file():
    content = saved(pl.DataFrame({"a": ["1.5", "oops", "2", "4"]}).write_parquet)
    with pytest.warns(ReadingWarning):
        assert read(content)["a"].to_list() == [1.5, None, 2, 4]


def test_excel_keeps_every_digit_and_reads_typed_text():
    values = [1.23456789012345e-12, 1 / 4096, 1.234]
    frame = read(workbook(s=[["a", "b"], *zip(values, ["1,5", "2,5", "3"], strict=True)]))
    assert frame.to_dict(as_series=False) == {"a": values, "b": [1.5, 2.5, 3]}
    frame = read(workbook(s=[["a", "b"], ["1.234,5", 1.125], ["3.912", 2.375]]))
    assert frame.rows() == [(1234.5, 1.125), (3912, 2.375)]


def test_arrays_and_the_pandas_index():
    array = np.arange(6.0).reshape(3, 2) / 4
    for stored in (array, array.astype(">f4"), np.asfortranarray(array)):
        assert (read(saved(lambda out, a=stored: np.save(out, a))).to_numpy() == array).all()
    assert (
        read(saved(lambda out: np.save(out, array.T)), transpose=True).to_numpy() == array
    ).all()
    frame, remarks = told(saved(pd.DataFrame({"a": [1, 2, 3]}, index=[5, 9, 2]).to_parquet))
    assert frame.columns == ["a"] and "pandas index" in remarks


def test_transposed_files():
    flipped = zip(*csv.reader(io.StringIO(text(";")), delimiter=";"), strict=True)
    content = "Genes\n" + "".join(";".join(row) + "\n" for row in flipped)
    assert_frame_equal(told(content, transpose=True)[0], CLEAN)
    numbers = CLEAN.select("Größe", "y")
    by_rows = numbers.to_pandas().rename(index="s{}".format).T
    for stored in (by_rows.to_csv(), by_rows.to_csv(index_label=False), saved(by_rows.to_parquet)):
        assert_frame_equal(told(stored, transpose=True)[0], numbers)


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_choosing_columns(write):
    content = saved(lambda out: write(pl.DataFrame({"x1": [1], "x2": [5], "a,b": [3]}), out))
    assert read(content, columns="X*", exclude=" x2").columns == ["x1"]
    assert read(content, columns=["a,b", "x1,x2"]).columns == ["x1", "x2", "a,b"]
    with pytest.raises(InputError, match="did you mean 'x1'"):
        read(content, columns="x1_")


BROKEN = {
    "empty": (b"", "is empty"),
    "blank": (b"\n \n", "is empty"),
    "separators": (b",,\n,,\n", "is empty"),
    "header only": (b"a,b\n", "no rows"),
    "short row": (insert(3, "1,2,Oslo"), "line 4 has 3 fields where the table has 5"),
    "long row": (insert(3, "1,2,Oslo,NO,2024-01-01,"), "line 4 has 6 fields"),
    "short first row": (insert(1, "1,2"), "line 2 has 2 fields"),
    "after a quoted line end": ('a,b\n"x\ny",1\nz,2\nw\nv,3\n', "line 5 has 1 field"),
    "late long row": ("a,b\n" + "1,2\n" * 2000 + "1,2,3\n1,2\n", "line 2,002 has 3"),
    "short header": ("a,b\n1.5,2,3\n2.5,3,4\n", "line 2 has 3 fields where the table has 2"),
    "cut in a row": (text()[:-20], "cut short"),
    "cut in the first cell": ("a,b,c\nOslo,1,2\nParis,3,4\nBonn,5,7\nOs", "cut short"),
    "cut in a quote": (text()[: text().rindex("TX")], "quote opens on line 8"),
    "cut gzip": (SPELLINGS["gzip"][:-30], "cut short"),
    "cut parquet": (SPELLINGS["parquet"][:-30], "cut short"),
    "cut arrow": (SPELLINGS["arrow"][:-30], "cut short"),
    "cut excel": (SPELLINGS["excel"][:-300], "cut short"),
    "damaged excel": (SPELLINGS["excel"][:500] + SPELLINGS["excel"][520:], "damaged"),
    "cut npy": (saved(lambda out: np.save(out, np.eye(9)))[:-30], "cut short"),
    "pickle": (saved(lambda out: np.save(out, np.array([{}]))), "unsafe"),
    "cube": (saved(lambda out: np.save(out, np.ones((2, 2, 2)))), "shape"),
    "noise": (np.random.default_rng(0).bytes(5000), "binary"),
    "zeros": (bytes(100), "binary"),
    "json": ('{"a": [1, 2],\n "b": [3, 4]}\n', "JSON"),
    "web page": ("<!DOCTYPE html>\n<html>\n<p>Not found</p>\n</html>\n", "HTML"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_gets_one_line_that_names_the_cause(name):
    content, cause = BROKEN[name]
    with pytest.raises(InputError, match=cause) as raised:
        read(content)
    assert "\n" not in str(raised.value)


def far_cell():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, 1)
    return out.getvalue()


TOO_LARGE = {
    "text": lambda: b"a,b\n" + b"1,2\n" * 1_000_000,
    "gzip": lambda: gzip.compress(b"1,2\n" * 250_000) * 100_000,
    "zip": lambda: zipped(b"1,2\n" * 1_000_000),
    "padding": lambda: b"a," * 1000 + b"\n" * 100_000,
    "parquet": lambda: saved(pl.DataFrame({"a": np.zeros(1_000_000)}).write_parquet),
    "arrow stream": lambda: saved(
        lambda out: pl.DataFrame(np.zeros((100_000, 10))).write_ipc_stream(out, compression="zstd")
    ),
    "excel": far_cell,
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_that_cannot_fit_is_refused(name, monkeypatch):
    for module in ("limits", "formats.opening"):
        free = 200_000_000 if name == "gzip" else 10_000_000
        monkeypatch.setattr(f"covaria.files.{module}.available_bytes", lambda free=free: free)
    with pytest.raises(InputError, match=r"needs about .* of memory"):
        read(TOO_LARGE[name]())


def test_only_the_wanted_columns_of_an_arrow_stream_count_against_memory(monkeypatch):
    monkeypatch.setattr("covaria.files.limits.available_bytes", lambda: 10_000_000)
    frame = read(TOO_LARGE["arrow stream"](), columns=["column_7", "column_2"])
    assert frame.columns == ["column_2", "column_7"]
    assert len(frame) == 100_000


def test_zeros_of_either_sign_are_one_label():
    stored = saved(pl.DataFrame({"dose": [0.0, -0.0, 1.5, np.nan]}).write_parquet)
    assert read(stored, categorical="dose")["dose"].to_list() == ["0.0", "0.0", "1.5", None]


def test_a_long_file_with_line_ends_in_its_cells():
    notes = [f'line {row},\n"{row}"' for row in range(150_000)]
    frame = pl.DataFrame(np.arange(1_200_000).reshape(-1, 8) / 8 + 0.01).with_columns(
        note=pl.Series(notes)
    )
    content = frame.write_csv().encode()
    assert read(content).equals(frame)
    with pytest.raises(InputError, match="line 300,002 has 2 fields"):
        read(content + b"1,2\n")


SHOPS = [f"s{i},{i * i % 17 + 1},{i * 7 % 11}.5" for i in range(20)]


@pytest.mark.parametrize(
    "footer", [["Gesamtergebnis,161,103"], ["Mean,8,5.4", "SD,5.9,3.3", "n,20,20"]]
)
def test_summaries_are_left_out_by_label_and_numbers(footer):
    clean = read(lines_of("shop,a,b", *SHOPS))
    sums = f"{clean['a'].sum()},{clean['b'].sum()}"
    with pytest.warns(ReadingWarning, match="of totals"):
        found = read_table(
            io.BytesIO(lines_of("shop,a,b", *SHOPS, *(f.replace("161,103", sums) for f in footer)))
        )
    assert found.equals(clean)


@pytest.mark.parametrize(
    "rows",
    [
        [*SHOPS, "Max,3,4.5"],
        [*SHOPS, ",161,108"],
        [f"s{i},{2**i},{2**i}" for i in range(20)],
        [f"s{i},{int(i in (3, 19))},0" for i in range(20)],
    ],
)
def test_a_last_row_that_only_resembles_a_total_stays(rows):
    assert len(read(lines_of("shop,a,b", *rows))) == len(rows)


@pytest.mark.parametrize("options", [{}, {"header_row": 1501}])
def test_a_preamble_may_be_longer_than_the_table(options):
    preamble = [f"##contig=<ID={i}>" for i in range(1500)]
    assert told(lines_of(*preamble, "#shop,a,b", *SHOPS), **options)[0].equals(
        read(lines_of("shop,a,b", *SHOPS))
    )


def test_the_ruled_lines_of_a_database_shell_are_left_out():
    rows = [" " + row.replace(",", " | ") for row in ["shop,a,b", *SHOPS]]
    shown = lines_of(rows[0], "------+---+---", *rows[1:], "(20 rows)")
    assert told(shown)[0].equals(read(lines_of("shop,a,b", *SHOPS)))


def test_a_repeated_header_of_numbers_is_left_out():
    assert told(lines_of(",400,402", *SHOPS[:9], ",400,402", *SHOPS[9:]))[0].shape == (20, 2)


def test_missing_words_that_may_be_labels():
    content = lines_of("strand,region,y", *["+,NA,1", "-,EU,2", "+,,3", "-,?,4"] * 3)
    frame, remarks = told(content)
    assert "'NA', read as a label" in remarks and "'?', read as missing" in remarks
    assert frame.rows()[:4] == [("+", "NA", 1), ("-", "EU", 2), ("+", None, 3), ("-", None, 4)]
    assert read(content, missing="?")["region"][:4].to_list() == ["NA", "EU", None, None]
    assert read(content, missing="")["region"][:4].to_list() == ["NA", "EU", None, "?"]


def test_points_among_bare_hundreds_may_group_thousands():
    content = lines_of("day\tsales", "1\t937", "2\t974", "3\t1.011", "4\t2.343")
    with pytest.raises(InputError, match="decimal="):
        read(content)
    assert read(content, decimal=",")["sales"].to_list() == [937, 974, 1011, 2343]
    assert read(content + b"\n5\t2.5")["sales"].to_list() == [937, 974, 1.011, 2.343, 2.5]


def test_two_digit_years_lie_within_one_century():
    def years(*endings):
        rows = (f"25/03/{ending},1" for ending in endings)
        return read(lines_of("born,y", *rows))["born"].dt.year().to_list()

    assert years("50", "68", "69", "85", "05") == [1950, 1968, 1969, 1985, 2005]
    assert years("99", "00", "24") == [1999, 2000, 2024]


def test_rows_before_a_change_of_width_are_no_preamble():
    with pytest.raises(InputError, match="line 1,502 has 5 fields"):
        read(lines_of("a,b", *["1,2"] * 1500, *["1,2,3,4,5"] * 200))
