"""Tables as statistics offices, survey tools and instruments write them, and advice that works."""

import datetime as dt
import io
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from files.samples import lines_of, read, told, workbook

from covaria import InputError
from covaria.cli.flags import with_flags
from covaria.messages import Option, spelt

FILES = Path(__file__).parent / "misread"
KINDS = {pl.Int64: "n", pl.Float64: "n", pl.String: "s", pl.Date: "d", pl.Time: "t"}
ROWS = [f"{2000 + i},{i * 37 % 101 / 4 + 1},{i * i % 17}" for i in range(30)]
HEADER = "year,a,b"
CLEAN = read(lines_of(HEADER, *ROWS))
CELLS = [CLEAN.columns, *CLEAN.rows()]


def advice(content, **options):
    """Return the refusal, and each option that it advises with a value."""
    with pytest.raises(InputError) as raised:
        told(content, **options)
    found = []
    spelt(raised.value.message, lambda option: found.append(option) or "")
    return raised.value.message, [{one.name: one.value} for one in found if one.has_value]


@pytest.mark.parametrize(
    ("name", "height", "kinds", "column", "first"),
    [
        ("survey_response_row.csv", 30, "nsss", "RespondentID", 70001),
        ("label_3p_5p.csv", 24, "ssn", "arm", "3p"),
        ("cover_sheet.xlsx", 24, "nnnn", "Arvik", 50.2),
        ("remark_under_prices.xlsx", 60, "dnnn", "Price", 320.41),
        ("survey_two_headers.csv", 30, "nsnnnnnnnns", "RespondentID", 8100),
        ("korean_cp949.csv", 24, "snn", "기온", 19.8),
        ("series_with_metadata_rows.csv", 36, "dns", "Ventes de cidre", 106.07),
        ("chinese_closing_notes.csv", 20, "snnn", "2021年", 91.4),
        ("description_row_one_measure.csv", 30, "snsn", "V017", 56.6),
        ("ip_addresses.csv", 60, "snn", "client", "192.168.103.126"),
        ("date_and_hour.csv", 72, "dtn", "hour", dt.time(0)),
        ("aligned_then_tab.data", 14, "nnnns", "4", "plot a north"),
        ("numbers_then_two_labels.csv", 80, "sn", "ward", "1"),
    ],
)
def test_the_files(name, height, kinds, column, first):
    frame, _ = told(FILES / name)
    assert "".join(KINDS[one] for one in frame.dtypes) == kinds
    assert (len(frame), frame[column][0]) == (height, first)


def test_details_of_the_files():
    names = told(FILES / "survey_two_headers.csv")[0].columns
    assert names[1:3] + names[-1:] == ["Do you drink tea?", "Green", "Do you drink coffee?"]
    assert told(FILES / "korean_cp949.csv")[0].columns == ["지역", "기온", "습도"]
    assert read(FILES / "date_and_hour.csv")["hour"][1] == dt.time(1)
    assert told(FILES / "numbers_then_two_labels.csv")[0]["ward"].n_unique() == 20


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, ",per head,", *ROWS],
        [HEADER, "Year,Households that keep bees or hens,", *ROWS],
        ["Title,a,b", "Code,0042,0043", "Updated,2024-03-17,2024-03-17", "year,,", *ROWS],
        ["year,a,Group", ",Response,", *ROWS],
        [HEADER, *ROWS, "注\uff1a数値は架空です。"],
        [HEADER, *ROWS, "ที่มาของข้อมูลคือสำนักงานสถิติ"],
        [HEADER, *ROWS, ",The last value is an estimate,"],
        [HEADER, *ROWS, f"合计,{CLEAN['a'].sum()},{CLEAN['b'].sum()}"],
    ],
)
def test_rows_that_are_no_data_are_left_out_and_told(lines):
    frame, remarks = told(lines_of(*lines))
    assert frame.rows() == CLEAN.rows() and frame.columns[:2] == ["year", "a"]
    assert "Left out" in remarks


def test_numbered_footnotes_do_not_make_the_table_a_list_of_details():
    rows = [f"item {letter},{at}.5,{at * at}" for at, letter in enumerate("abcdef")]
    notes = [f"{at},This remark has several words." for at in range(1, 10)]
    frame, _ = told(lines_of("item,a,b", ",2002=100,", *rows, "", "Footnotes:", *notes))
    assert frame.shape == (6, 3) and frame["a"].sum() == 18


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["id,2020,,2021,", ",men,women,men,women"], "id|2020 men|2020 women|2021 men|2021 women"),
        (["id,Area,People,,Rank", ",km²,Old,Young,"], "id|Area|Old|Young|Rank"),
        (["id,Close,Close,High,High", ",X,Y,X,Y"], "id|Close X|Close Y|High X|High Y"),
        (["Sizes,,Place,,Result", "id,a,b,c,d"], "id|a|b|c|d"),
    ],
)
def test_a_header_of_two_rows_is_joined_where_one_would_not_do(header, names):
    frame, _ = told(lines_of(*header, *(f"{row},{at},{at % 7}.5" for at, row in enumerate(ROWS))))
    assert frame.columns == names.split("|") and len(frame) == 30


def test_a_second_header_above_labels_alone():
    rows = [
        f"{'yn'[i % 2]},{'abc'[i % 3]},{'Tea' * (i % 4 > 0)},{'uv'[i % 5 > 1]}" for i in range(40)
    ]
    clean = read(lines_of("p,q,r,s", *rows))
    assert told(lines_of("p,q,r,s", "Response,Response,Tea,Response", *rows))[0].equals(clean)
    assert len(read(lines_of("p,q,r,s", "y,other,Tea,u", *rows))) == 41


def test_an_answer_that_says_average_is_no_row_of_means():
    rows = [f"{3_120_000_000 + 1000 * i * i},{'average' if i == 9 else 'good'}" for i in range(40)]
    assert len(read(lines_of("id,answer", *rows))) == 40


def test_a_first_row_with_only_gaps_is_no_header():
    months = ["dezembro", "janeiro", "fevereiro", "março"]
    rows = [f"{months[i % 4]} {1980 + i}\t{i or '...'}" for i in range(24)]
    assert told(lines_of(*rows))[0].shape == (24, 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["2D", "3D"] * 4,
        ["192.168.100.200", "172.116.254.101", "192.168.101.117"],
        ["10.0.0.1", "192.168.100.200", "localhost", "8.8.8.8"],
        [*map(str, range(1, 16)), "A&E", "Day"] * 3,
        ["2017.1/4", "2017.2/4", "2017.3/4"],
    ],
)
def test_labels_that_resemble_values(cells):
    frame, _ = told(lines_of("a,b", *(f"{cell},1.125" for cell in cells)))
    assert frame.rows() == [(cell, 1.125) for cell in cells]


def test_values_that_resemble_labels():
    assert read(lines_of("a,b", *(f"{i}p,1" for i in range(40))))["a"].sum() == 780
    assert read("a;b\n1.234.567.890;0,5\n12.345;1\n")["a"].to_list() == [1234567890, 12345]
    assert read("a,b\n00:00,1\n00:15,2\n")["a"].to_list() == [dt.time(0), dt.time(0, 15)]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("地区,北京市,天津市,河北省", "gbk"),
        ("성별,남자,여자,미상", "cp949"),
        ("都道府県,とうきょう,おおさか,ほっかいどう", "euc_jp"),
        ("name,Léger,Benítez,Día", "cp1252"),
        ("price,£5 a day,£7 a day,£9 a day", "utf-8"),
    ],
)
def test_encodings(names, encoding):
    name, *labels = names.split(",")
    text = f"{name},b\n" + "".join(f"{labels[i % 3]},{i}\n" for i in range(24))
    assert told(text.encode(encoding))[0].to_dict(as_series=False)[name] == labels * 8


@pytest.mark.parametrize("delimiter", [None, "space"])
def test_a_tab_among_aligned_columns_is_a_space(delimiter):
    rows = [row.replace(",", "\t", 1).replace(",", "    ") for row in ROWS]
    assert read(lines_of("year\ta    b", *rows), delimiter=delimiter).equals(CLEAN)
    assert read("a\tb\n1 234\tx\n12 345\ty\n")["a"].to_list() == [1234, 12345]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("name, first;age\nLee, Ann;31\nRoe, Bob;45\n", ["name, first", "age"]),
        ("id,tags\n1,a;b\n2,c;d\n3,e;f\n", ["id", "tags"]),
        ("id,town\n1,Oslo\n2,'Paris, TX'\n3,Bonn\n4,Rome\n", ["id", "town"]),
        ("id,path\n1,'tis\n2,girls'\n", ["id", "path"]),
        ('id,path\n1,"C:\\"\n2,"D:\\"\n', ["id", "path"]),
    ],
)
def test_other_marks_in_the_cells(content, names):
    frame = read(content)
    assert frame.columns == names and len(frame) == content.count("\n") - 1


def test_a_dash_beside_another_mark_for_a_gap():
    path = FILES / "dash_for_zero.csv"
    zero, missing = advice(path)[1]
    frame = read(path, **zero)
    assert frame.shape == (36, 3) and frame.dtypes == [pl.Date, pl.Float64, pl.Float64]
    assert ((frame["Differenz"] == 0).sum(), frame["Differenz"].null_count()) == (17, 1)
    assert read(path, **missing)["Differenz"].null_count() == 18

    content = lines_of("a,b,sign", "\u2013,1.5,+", "2,.,-", "7,3.5,+")
    zero, _ = advice(content)[1]
    assert read(content, **zero).rows() == [(0, 1.5, "+"), (2, None, "-"), (7, 3.5, "+")]


def test_sections_are_named():
    path = FILES / "sections_instrument.txt"
    message, (section,) = advice(path)
    assert re.search(r"\[Raw].*\[Results].*\[Melt]", message)
    (padding,) = advice(path, **section)[1]
    frame = read(path, **section, **padding)
    assert frame.shape == (24, 6) and frame["Ct"][0] == 20.73 and not frame["Flag"].count()


def with_cell(row, cell):
    """Return the clean file with this text in column a, and the frame with a gap there."""
    rows = [re.sub(",.*,", f",{cell},", one) if at in row else one for at, one in enumerate(ROWS)]
    return lines_of(HEADER, *rows), CLEAN.with_columns(CLEAN["a"].clone().scatter(row, None))


def uncalculated(stored):
    out, rewritten = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("data")
        for at, row in enumerate(CELLS):
            sheet.write_row(at, 0, [row[0], f"=A{at + 1}" if at in (3, 4) else row[1], row[2]])
    with zipfile.ZipFile(out) as old, zipfile.ZipFile(rewritten, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</f><v>0</v>", b"</f>" + stored))
    return rewritten.getvalue()


CONTENTS = [[f"Table {at}", "Yearly figures"] for at in range(12)]
REFUSALS = {
    "a row of metadata": (lines_of(HEADER, "Series ID,id 77,5", *ROWS), CLEAN),
    "a row of ranges": (lines_of(HEADER, *ROWS, "2030,3 to 5,7"), CLEAN),
    "a long row": (lines_of(HEADER, *ROWS[:9], "1,2,3,4", *ROWS[9:]), CLEAN),
    "a second table": (lines_of(HEADER, *ROWS, "x,y,z,w", "1,2,3,4", "5,6,7,8"), CLEAN),
    "sections": (lines_of("[Setup]", "gain,2", "[Data]", HEADER, *ROWS, "[Log]", "1,5"), CLEAN),
    "short rows": (
        lines_of(HEADER, *ROWS[:5], ROWS[5].rpartition(",")[0], *ROWS[6:]),
        CLEAN.with_columns(CLEAN["b"].clone().scatter(5, None)),
    ),
    "a word for a gap": with_cell([3, 9, 12], "x"),
    "two words for gaps": (
        with_cell([3, 9, 12], "**")[0].replace(b"**", b"(X)", 1),
        with_cell([3, 9, 12], "")[1],
    ),
    "a long list of contents": (workbook(Contents=CONTENTS, Data=CELLS), CLEAN),
    "formulas with no value": (uncalculated(b""), with_cell([2, 3], "")[1]),
    "formulas with an empty value": (uncalculated(b"<v/>"), with_cell([2, 3], "")[1]),
    "formulas with a dummy value": (uncalculated(b"<v>0</v>"), with_cell([2, 3], "")[1]),
    "two delimiters": (b"a;b,c\nx;y,z\n", pl.DataFrame({"a": ["x"], "b,c": ["y,z"]})),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_the_first_advice_gives_the_right_table(name):
    content, expected = REFUSALS[name]
    assert told(content, **advice(content)[1][0])[0].equals(expected)


def test_several_words_are_advised_as_repeated_flags():
    assert (
        with_flags(InputError(Option("missing", ["x", "**"])).message)
        == "--missing x --missing '**'"
    )


def test_drop_rows():
    content = lines_of(HEADER, *ROWS)
    assert read(content, drop_rows=[2, "4-5, 8-"])["year"].to_list() == [2001, 2004, 2005]
    for text in ("0", "5-2", "last"):
        with pytest.raises(InputError, match="rows count from 1"):
            read(content, drop_rows=text)
    with pytest.raises(InputError, match="drop_rows= does not apply"):
        read('{"a": 1}\n', drop_rows=1)


def test_a_cover_sheet_is_passed_over_and_a_table_of_words_is_not():
    cover = [["Bees"], ["Published", "March"], ["Contact", "The office"]]
    assert told(workbook(Cover=cover, Notes=cover, Data=CELLS))[0].equals(CLEAN)
    answers = [["p", "q"], *[["yes", "red"], ["no", "blue"]] * 30]
    assert told(workbook(Answers=answers, Counts=CELLS))[0].columns == ["p", "q"]


def test_error_cells_are_told_and_calculated_formulas_are_values():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 1.5, None, None, None, 4])
        for row, value in [(2, "#DIV/0!"), (3, 2.5), (4, 0)]:
            sheet.write_formula(row, 0, "=1/B1", None, value)
    frame, remarks = told(out.getvalue())
    np.testing.assert_array_equal(frame["a"], [1.5, np.nan, 2.5, 0, 4])
    assert "1 cell with an error, such as #DIV/0!" in remarks
