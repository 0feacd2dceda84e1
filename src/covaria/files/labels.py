"""Columns of labels: trimmed, with missing cells marked and one spelling for each label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import BoolArray
from covaria.files.grid import MISSING, SPACES, stacked
from covaria.text import excerpt


def read_labels(columns: list[pl.Series], tidy: BoolArray) -> Iterator[tuple[pl.Series, str]]:
    """Each column, and an example of the spellings merged in it. Only `tidy` ones are merged."""
    height = len(columns[0])
    cell = pl.col("cell").str.strip_chars(SPACES).str.normalize("NFC")
    cells = stacked(columns).to_frame().select(pl.when(~cell.is_in(MISSING)).then(cell))
    cells = cells.with_columns(column=np.repeat(np.arange(len(columns)), height))
    examples = {}
    levels = cells.select(pl.col("cell").drop_nulls().unique()).with_columns(key=_key())
    if levels["key"].is_duplicated().any():
        merges = _merges(cells, levels).filter(
            pl.col("column").is_in(np.flatnonzero(tidy).tolist())
        )
        for column, rare, usual in merges.unique("column", keep="first").iter_rows():
            examples[column] = f"{excerpt(rare)} is read as {excerpt(usual)}"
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
            yield truth.slice(index * height, height), ""
        else:
            yield text.slice(index * height, height), examples.get(index, "")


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
