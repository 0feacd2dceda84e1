"""The reader guesses syntax, never meaning. Each made-up file of misread/ has a sibling here."""

import datetime as dt
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from files.samples import lines_of, read, told

import covaria as cv
from covaria import InputError
from covaria.cli import main

FILES = Path(__file__).parent / "misread"
SHOPS = [f"s{i},{i * i % 17 + 1},{i * 7 % 11}.5" for i in range(20)]
NUMBERS = [f"{(i * 37 % 101) / 4 + 1}" for i in range(30)]


def column(*cells, **options):
    frame, remarks = told(
        lines_of("a,b", *(f"{one},{at}" for at, one in enumerate(cells))), **options
    )
    return frame["a"].to_list(), remarks


def command(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main([*map(str, words), "--format", "json"])
    out, err = capsys.readouterr()
    return json.loads(out) if exit.value.code == 0 else None, err


@pytest.mark.parametrize(
    ("name", "shape", "names"),
    [
        ("first_row_below_limit.csv", (40, 3), "sample lead zinc"),
        ("last_rain_equals_sum.csv", (40, 2), "day rain"),
        ("firm_called_total.csv", (20, 3), "company rev staff"),
        ("subtotals.csv", (36, 4), "region shop ads staff"),
        ("comments_then_numbers.txt", (12, 4), "0 1 2 3"),
        ("no_header_all_labels.csv", (20, 5), "0 1 2 3 4"),
        ("hash_header_then_comment.tsv", (40, 3), "SampleID ph depth"),
        ("yfinance_three_row_header.csv", (40, 5), "Date Close High Low Volume"),
        ("geo_series_matrix.txt", (40, 7), "ID_REF GSM0 GSM1 GSM2 GSM3 GSM4 GSM5"),
        ("logger_narrow.dat", (12, 4), "TIMESTAMP RECORD air rh"),
        ("aligned_with_spaces_in_names.txt", (10, 4), "a b team conf"),
        ("small.arff", (20, 3), "a b kind"),
        ("lines.jsonl", (40, 2), "a b"),
        ("parts.parquet", (40, 2), "a b"),
    ],
)
def test_the_table_is_found(name, shape, names):
    frame, _ = told(FILES / name)
    assert (frame.shape, frame.columns) == (shape, names.split())
    assert not any(frame.null_count().row(0))


@pytest.mark.parametrize(
    ("name", "row"),
    [("geo_series_matrix.txt", 8), ("logger_narrow.dat", 2), ("hash_header_then_comment.tsv", 1)],
)
def test_the_header_row_settles_the_header(name, row):
    assert told(FILES / name, header_row=row)[0].equals(told(FILES / name)[0])


@pytest.mark.parametrize(
    ("name", "x", "y", "options", "score", "n"),
    [
        ("subtotals.csv", "ads", "staff", {}, 0.259, 36),
        ("sentinel.csv", "temp", "y", {"missing": -999}, 0.969, 54),
        ("north_america.csv", "region", "sales", {}, 0.832, 60),
        ("zip.csv", "zip", "y", {}, 0.689, 60),
        ("versions.csv", "version", "y", {}, 0.912, 60),
    ],
)
def test_scores(name, x, y, options, score, n):
    frame = told(FILES / name, **options)[0]
    measure = "dcor" if name == "subtotals.csv" else "dcor_bc"
    result = cv.screen(frame[x], frame[y], measure=measure, pvalues=False)
    assert result.n[0] == n and result.scores[0] == pytest.approx(score, abs=5e-4)


def test_cells():
    def cells(name, at=0):
        return told(FILES / name)[0].to_series(at)

    assert cells("race_times.csv", 1).is_sorted() and cells("race_times.csv").is_sorted()
    lead = cells("below_limit.csv")
    assert not lead.has_nulls() and (lead == lead.min()).sum() == 12
    assert sorted(cells("three_plus.csv").unique()) == [0, 1, 2, 3]
    assert cells("alleles_by_case.csv").n_unique() == 5
    assert cells("fortran_exponents.dat")[0] == 844
    gaps = told(FILES / "eurostat_flags.tsv")[0].null_count().row(0)
    assert sum(gaps) == (FILES / "eurostat_flags.tsv").read_text().count(":")


@pytest.mark.parametrize("name", ["series_with_empty_rows.csv", "series_with_NA.csv"])
def test_the_empty_rows_of_a_series_stay_gaps(name, capsys):
    frame = told(FILES / name)[0]
    assert frame["flow"][:399].equals(told(FILES / "series_with_NA.csv")[0]["flow"][:399])
    answer, _ = command(capsys, "lags", FILES / name, "--column=flow", "--max-lag=7")
    assert answer["selected"] == [7]


def test_an_empty_line_is_a_gap_only_in_a_single_column():
    assert told("a\n1.5\n\n2.5\n4\n\n")[0]["a"].to_list() == [1.5, None, 2.5, 4]
    assert told("a,b\n1.5,1\n\n2.5,7\n")[0]["a"].to_list() == [1.5, 2.5]
    assert told("a,b\n1.5,1\n\n2.5,7\n", keep_rows=True)[0]["a"].to_list() == [1.5, None, 2.5]


def test_annotation_columns_under_transpose(capsys):
    path = FILES / "featurecounts.tsv"
    answer, err = command(capsys, "matrix", path, "--transpose")
    assert answer is None and re.search("'Strand' holds words.*--exclude.*'Length'", err)
    frame, remarks = told(path, transpose=True, exclude="Chr,Start,End,Strand,Length,gene5")
    assert frame.columns == ["Geneid", "gene0", "gene1", "gene2", "gene3", "gene4"]
    whole = told(path, transpose=True, exclude="Chr,Start,End,Strand,Length")[0]
    assert cv.top_pairs(whole, k=1).scores[0] == pytest.approx(0.525, abs=5e-4)
    assert len(frame) == 24 and "'Chr'" in remarks

    gct = lines_of(
        "#1.2", "Name\tDescription\ts1\ts2\ts3", "g1\tkinase\t1\t5\t2", "g2\tpump\t7\t3\t4"
    )
    with pytest.raises(InputError, match=r"'Description' holds words.*exclude="):
        told(gct, transpose=True)
    assert told(gct, transpose=True, exclude="Description")[0]["g2"].to_list() == [7, 3, 4]


@pytest.mark.parametrize(
    "rows",
    [
        ["first,>99,n/a", *SHOPS],
        ["Alpha,ND,ND", *SHOPS],
        [*SHOPS, "rest,161,108"],
        [*SHOPS, "Total,16,10.5"],
        [*SHOPS, "Mean,3,9.5"],
        [*SHOPS[:9], "# of pears,3,4.5", *SHOPS[9:]],
        ["# of pears,3,4.5", *SHOPS, "% of plums,3,4.5", "!Kung,1,2.5"],
        [*SHOPS, "New York,,"],
        [f"{'total cholesterol' if i % 3 else 'hdl'},{i * i % 7},{i % 4}" for i in range(300)],
    ],
)
def test_real_rows_stay(rows):
    assert told(lines_of("shop,a,b", *rows))[0]["shop"].to_list() == [
        row.partition(",")[0] for row in rows
    ]


@pytest.mark.parametrize(
    ("above", "among", "below"),
    [
        (["Total,161,108"], [], []),
        ([], ["Total (all shops),161,108"], []),
        ([], ["Subtotal,87,51"], ["Subtotal,74,57", ",,", "Grand total,161,108"]),
        ([], [], ["TOTAL,161,0.67"]),
    ],
)
def test_totals_go_wherever_they_stand(above, among, below):
    clean = read(lines_of("shop,a,b", *SHOPS))
    halves = [f"{part['a'].sum()},{part['b'].sum()}" for part in (clean[:10], clean[10:])]
    content = lines_of("shop,a,b", *above, *SHOPS[:10], *among, *SHOPS[10:], *below)
    content = content.replace(b"87,51", halves[0].encode()).replace(b"74,57", halves[1].encode())
    frame, remarks = told(content)
    assert frame.equals(clean) and re.search("of totals.*keep_rows=True", remarks)
    assert len(told(content, keep_rows=True)[0]) == 20 + len(above + among + below)


TABLE = ["1 2.5 7", "4 1.5 3", "2 8.5 9", "9 0.5 1", "3 4.5 4", "8 6.5 2"]
COMMAS = [row.replace(" ", ",") for row in TABLE]


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (["% two words", "% a longer remark on it", "", *TABLE, "% end"], ["0", "1", "2"]),
        (["! made, by, me", "!", "! a remark", "x y z", *TABLE, "! end of it"], ["x", "y", "z"]),
        (["% model: heat", "% x y z", *TABLE], ["x", "y", "z"]),
        (["#x,y,z", "#kind,number,number", *COMMAS], ["x", "y", "z"]),
        (["#x,y,z", "m,kg,kg", *COMMAS], ["x", "y", "z"]),
        (["!rows,6,6", "!begin", "x,y,z", *COMMAS, "!end"], ["x", "y", "z"]),
        (["logger,7,north,mast,v2,hourly", "x,y,z", *COMMAS], ["x", "y", "z"]),
        (["kind,y,z", "site,A,A", "x,,", *COMMAS], ["x", "y", "z"]),
        (
            ["x  body mass  z", *(row.replace(" ", "    ") for row in TABLE)],
            ["x", "body mass", "z"],
        ),
        (
            ["|x|y|z|", "|---|---|---|", *(f"|{r.replace(' ', '|')}|" for r in TABLE)],
            ["x", "y", "z"],
        ),
        (["x,y,z", *COMMAS, "=====", "Notes", "1 - per head, a year"], ["x", "y", "z"]),
    ],
)
def test_what_instruments_and_databases_write(lines, names):
    frame, _ = told(lines_of(*lines))
    assert frame.columns == names
    assert frame.rows() == [tuple(map(float, row.split())) for row in TABLE]


@pytest.mark.parametrize(
    "rows",
    [
        ["yes,red", "no,blue", "no,red", "yes,blue", "yes,red"],
        ["Ohio,31,7.5", "Utah,12,9.5", "Iowa,45,2.5", "Maine,28,4.5"],
    ],
)
def test_a_first_row_like_the_others_is_no_header(rows):
    frame, remarks = told(lines_of(*rows))
    assert len(frame) == len(rows) and "header_row=1" in remarks


def test_the_first_of_two_rows_of_words_is_the_header():
    frame, _ = told(lines_of("site,a,b", "", "Alpha,low,high", *SHOPS))
    assert frame.columns == ["site", "a", "b"] and frame["site"][0] == "Alpha"
    narrow = lines_of("site,a", "", "Alpha,low", *(row.rpartition(",")[0] for row in SHOPS))
    with pytest.raises(InputError, match="header_row=1 or header_row=3"):
        read(narrow)


def test_a_row_of_units_may_say_so():
    assert len(told(lines_of("shop,a,b", "Units,V,", *SHOPS))[0]) == 20


def test_aligned_columns_with_blanks_are_refused_with_the_cause():
    with pytest.raises(InputError, match=r"line 3 has 2 fields.*spaces separate"):
        read(lines_of("x y z", "1 2 3", "4   6", "7 8 9", "1 5 2"))


def test_an_unnamed_first_column_goes_only_if_it_labels_the_rows():
    for ages in ([34, 51, 27, 34], [20, 21, 35, 60]):
        frame, _ = told(lines_of(",y", *(f"{age},1.5" for age in ages)))
        assert frame["index"].to_list() == ages
    numbered = lines_of(",y", "2,1.5", "0,2.5", "1,0.5")
    assert told(numbered)[0].columns == ["y"]
    assert read(numbered, columns="index,*").columns == ["index", "y"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["950", "1.2K", "15K"], [950, 1200, 15000]),
        (["$1.1M", "$950k", "$2B", "$7"], [1_100_000, 950_000, 2_000_000_000, 7]),
        (["≤ 0.5", "2.5", ">=100", "7"], [0.5, 2.5, 100, 7]),
        (["<5", "5", "9", "9+"], [np.nextafter(5, 0), 5, 9, np.nextafter(9, 10)]),
        (["17", "64", "90+"], [17, 64, 90]),
        (["4.5 e", "3.5 bp", ": c", "1.5*", "2"], [4.5, 3.5, None, 1.5, 2]),
        (["1.5", "2.5", "unknown"], [1.5, 2.5, None]),
    ],
)
def test_qualified_numbers_are_values_and_are_told(cells, values):
    found, remarks = column(*cells)
    assert found == values and "categorical=" in remarks
    assert column(*cells, categorical="a")[0] == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1a", "2a", "1b", "1"],
        ["1a", "2a", "3a", "1", "2"],
        ["1B", "2B", "3B", "1"],
        ["250.0", "V58.6"],
        [*NUMBERS, "E849"],
        ["007", "12", "350"],
        ["1.1", "1.2", "1.10", "1.20", "2.1"],
        [f"{major}.{minor}" for major in range(1, 5) for minor in range(1, 13)],
        ["<=50K", ">50K", ">50K"],
        ["<18", "18-64", "65+", "18-64"],
        ["1-", "1", "1+", "2"],
        ["5 kg", "300 g", "2 kg", "40 g"],
        ["Ppd", "ppd", "Ppd", "Rht", "rht"],
        ["Polled", "polled", "Polled", "polled", "horned"],
        ["Wild/Wild", "Wild/wild", "wild/wild"],
        ["NA", "ZA", "BW", "NA", "ZA"],
    ],
)
def test_codes_and_labels_stay_as_they_are(cells):
    assert column(*cells)[0] == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5d+1", "-2.5D-01"], [15, -0.25]),
        (["-05", "007", "012"], [-5, 7, 12]),
        (["3", "3.0", "4.50"], [3, 3, 4.5]),
        ([*NUMBERS, "2.5", "2.50", "3.05"], [*map(float, NUMBERS), 2.5, 2.5, 3.05]),
        (["45:00", "1:10:00"], [dt.time(0, 45), dt.time(1, 10)]),
        (["1:23.5", "59:01.25"], [dt.time(0, 1, 23, 500_000), dt.time(0, 59, 1, 250_000)]),
    ],
)
def test_spellings_that_change_nothing_need_no_word(cells, values):
    assert column(*cells) == (values, "")


def test_minutes_or_hours():
    with pytest.raises(InputError, match=r"'12:30'.*date_format=\"%H:%M\" or"):
        column("12:30", "1:01:10")
    assert column("12:30", "1:01:10", date_format="%M:%S")[0][0] == dt.time(0, 12, 30)
    assert column("12:30", "1:01:10", date_format="%H:%M")[0][0] == dt.time(12, 30)


def test_words_that_recur_among_measurements_need_an_option():
    cells, numbers = [*NUMBERS, *["trace"] * 3], [*map(float, NUMBERS), None, None, None]
    with pytest.raises(InputError, match=r"'a'.*row 32.*missing=\"trace\".*categorical="):
        column(*cells)
    assert column(*cells, missing="trace") == (numbers, "")
    assert column(*cells, numeric="a")[0] == numbers
    assert column(*cells, categorical="a")[0] == cells
    assert column("01", "02", numeric="a") == ([1, 2], "")


def test_missing_applies_to_numbers_however_they_are_spelt():
    assert column("-9", "-9.0", "NA", "4.5", missing=-9)[0] == [None, None, None, 4.5]
    assert column("2024-01-31", "0", "0", "0", missing="0")[0] == [
        dt.date(2024, 1, 31),
        *[None] * 3,
    ]


def test_na_is_missing_where_the_file_shows_that_it_is():
    assert column("NA", *["male", "female"] * 4)[0][0] is None
    assert told(lines_of("a,b", "NA,1", "Asia,NA", "Europe,2"))[0]["a"][0] is None
    frame, remarks = told(lines_of('"a","b"', "NA,1", '"Asia",5', '"Europe",2'))
    assert frame["a"][0] is None and 'missing=""' in remarks


def test_slips_of_case_are_merged():
    found, remarks = column("Male", "male", "Male", "Female", "FEMALE", "Female")
    assert set(found) == {"Male", "Female"} and "categorical=" in remarks


@pytest.mark.parametrize(("name", "encoding"), [("вес", "cp1251"), ("βάρος", "cp1253")])
def test_text_that_is_not_utf8_names_the_encoding_used(name, encoding):
    content = f"{name},b\n1,2\n".encode(encoding)
    assert re.search("Windows-1252.*encoding=", told(content)[1])
    assert told(content, encoding=encoding)[0].columns[0] == name


@pytest.mark.parametrize(
    ("start", "options"), [(b"\xef\xbb\xbf", {}), (b"xyz", {"encoding": "utf8"})]
)
def test_a_bad_byte_in_declared_utf8_is_located(start, options):
    with pytest.raises(InputError, match=r"(?i)line 3 is not UTF-8 text, at byte 13\b"):
        read(start + b"a,b\n1,2\nK\xf6ln,3\n", **options)


def test_the_command_says_it_all_in_flags(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_bytes(
        lines_of("Shops", "shop,a,b", *SHOPS, "x,-999,<1", "Total,-838,109")
    )
    answer, err = command(capsys, "screen", path, "--target=b", "--missing=-999", "--keep-rows")
    assert {row["column"]: row["n"] for row in answer["results"]}["a"] == 21
    assert "--header-row" in err and "--categorical" in err and "=" not in err
    assert pl.read_csv(path, skip_rows=1).height == 22
