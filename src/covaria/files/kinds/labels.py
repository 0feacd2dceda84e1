"""Columns of labels: trimmed, with missing cells marked and one spelling for each label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import BoolArray
from covaria.files.grid import MISSING, SPACES, stacked
from covaria.messages import Message, Option
from covaria.text import excerpt

_SIGNS = ["-", "--", "---", "\u2013"]


def read_labels(
    columns: list[pl.Series], tidy: BoolArray, missing: Sequence[str] | None
) -> Iterator[tuple[pl.Series, list[str]]]:
    """Each column, and what there is to say about it. Spellings are merged in `tidy` ones only."""
    height = len(columns[0])
    cells = stacked(columns).str.strip_chars(SPACES).str.normalize("NFC").to_frame()
    cells = cells.with_columns(column=np.repeat(np.arange(len(columns)), height))
    remarks: dict[int, list[str]] = defaultdict(list)
    is_missing = pl.col("cell").is_in(MISSING if missing is None else ["", *missing])
    if missing is None:
        signed = cells.filter(pl.col("cell").is_in(["+", "++"]))["column"].unique().to_list()
        is_missing &= ~(pl.col("cell").is_in(_SIGNS) & pl.col("column").is_in(signed))
        for column, code in _codes_beside_na(cells):
            fact = f"has 'NA' among codes such as {excerpt(code)}; it is read as missing, and "
            remarks[column].append(Message(fact, Option("missing", ""), " would keep it"))
    cells = cells.with_columns(cell=pl.when(~is_missing).then("cell"))
    levels = cells.select(pl.col("cell").drop_nulls().unique()).with_columns(key=_key())
    if levels["key"].is_duplicated().any():
        merges = _merges(cells, levels).filter(
            pl.col("column").is_in(np.flatnonzero(tidy).tolist())
        )
        for column, rare, usual in merges.unique("column", keep="first").iter_rows():
            example = f"{excerpt(rare)} is read as {excerpt(usual)}"
            remarks[column].append(f"has one label spelt in several ways: {example}")
        cells = cells.join(merges, on=["column", "cell"], how="left", maintain_order="left")
        cells = cells.select(cell=pl.coalesce("usual", "cell"))

    text = cells["cell"]
    truth = pl.repeat(None, len(text), dtype=pl.Boolean, eager=True)
    is_logical: Any = np.zeros(len(columns), np.bool_)
    if levels["key"].is_in(["true", "false"]).any():
        truth = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        is_logical = (truth.is_null() == text.is_null()).to_numpy().reshape(-1, height).all(axis=1)
    for index in range(len(columns)):
        if is_logical[index]:
            yield truth.slice(index * height, height), []
        else:
            yield text.slice(index * height, height), remarks[index]


def _codes_beside_na(cells: pl.DataFrame) -> list[tuple[int, str]]:
    """The columns in which NA may be North America or Namibia, each with another of its labels."""
    cell = pl.col("cell")
    suspects = cells.filter(cell == "NA")["column"].unique().to_list()
    others = cells.filter(pl.col("column").is_in(suspects) & ~cell.is_in(MISSING))
    are_codes = cell.str.contains("^[A-Z]{2,5}$").all()
    are_calls = cell.str.contains("^([ACGT]+|[AB]+|YES|NO|TRUE|FALSE)$").all()
    found = others.unique().group_by("column").agg(cell.min(), is_like=are_codes & ~are_calls)
    return found.filter("is_like").select("column", "cell").rows()


def _key() -> pl.Expr:
    """What the spellings of one label share. In short codes, such as AA, Aa and aa, case counts."""
    plain = pl.col("cell").str.normalize("NFKC").str.replace_all(r"\s+", " ")
    lower = plain.str.to_lowercase()
    is_word = lower.str.contains(r"\p{L}{3}|^no$") & ~lower.str.contains(r"^(?:[acgtn]+|aabb.*)$")
    is_word &= ~plain.str.contains(r"\p{Ll}\p{Lu}")
    return pl.when(is_word).then(lower.str.strip_suffix(".")).otherwise(plain)


def _merges(cells: pl.DataFrame, levels: pl.DataFrame) -> pl.DataFrame:
    """In each column, the rarer spellings of a label beside its most usual one."""
    suspects = levels.filter(pl.col("key").is_duplicated())
    counts = cells.join(suspects, on="cell").group_by("column", "key", "cell").len()
    ranked = counts.sort("len", "cell", descending=[True, False])
    usual = ranked.select("column", "cell", usual=pl.col("cell").first().over("column", "key"))
    return usual.filter(pl.col("cell") != pl.col("usual"))
