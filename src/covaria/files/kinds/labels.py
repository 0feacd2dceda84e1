"""Columns of labels: trimmed, with missing cells marked and one spelling for each label."""

import numpy as np
import polars as pl

from covaria.basics import BoolArray
from covaria.files.grid import MISSING, SPACES, stacked
from covaria.files.options import Column, FileOptions
from covaria.messages import Message, Option
from covaria.text import excerpt

_SIGNS = ["-", "--", "---", "\u2013"]
_cell, _count = pl.col("cell"), pl.col("len")


def read_labels(
    columns: list[Column], tidy: BoolArray, options: FileOptions, in_use: set[str]
) -> None:
    """Spellings are merged in `tidy` columns only. `in_use` words mean missing in this file."""
    height, cells = len(columns[0].series), stacked([one.series for one in columns])
    cells = cells.str.strip_chars(SPACES).str.normalize("NFC").replace("", None)
    table = cells.to_frame().with_columns(column=np.repeat(np.arange(len(columns)), height))
    counts = table.drop_nulls().group_by("column", "cell").len()
    changes = counts.clear().select("column", "cell", new=_cell)
    if options.missing is None:  # The words that were given are gone already.
        words = _missing_words(counts, in_use)
        for column, word, is_label in words.filter("is_told")[:, :3].iter_rows():
            fact = f"has {excerpt(word)}, read as {'a label' if is_label else 'missing'}; "
            option = Option("missing", word if is_label else "")
            columns[column].caution(Message(fact, option, " reverses that"))
        changes = words.filter(~pl.col("is_label")).select("column", "cell", new=None)
        counts = counts.join(changes, on=["column", "cell"], how="anti")
    merges = _merges(counts.filter(pl.col("column").is_in(np.flatnonzero(tidy).tolist())))
    for column, rare, usual, merged in merges.unique(["column", "merged"], keep="first").rows():
        pair = f"{excerpt(rare)} {'as' if merged else 'apart from'} {excerpt(usual)}"
        hint = Message("; ", Option("categorical", ...), " keeps both") if merged else ""
        columns[column].caution(Message(f"is read with {pair}", hint))
    changes = pl.concat([merges.filter("merged")[:, :3], changes], how="vertical_relaxed")
    if len(changes):
        changes = changes.with_columns(hit=True)
        table = table.join(changes, on=["column", "cell"], how="left", maintain_order="left")
        cells = table.select(pl.when("hit").then("new").otherwise(_cell)).to_series()

    is_truth = _cell.str.to_lowercase().is_in(["true", "false"]).all()
    logical = set(counts.group_by("column").agg(is_truth).filter("cell")["column"])
    for index, one in enumerate(columns):
        one.series = cells.slice(index * height, height)
        if index in logical and tidy[index]:
            one.series, one.cautions = one.series.str.to_lowercase() == "true", []


def _missing_words(counts: pl.DataFrame, in_use: set[str]) -> pl.DataFrame:
    """NA may be North America or Namibia, if it is about as common as some other label."""
    is_word, is_known = _cell.is_in(MISSING), _cell.is_in(list(in_use))
    counts = counts.filter(pl.col("column").is_in(counts.filter(is_word)["column"].to_list()))
    is_other = ~is_word & ~_cell.str.to_lowercase().is_in(["true", "false"])
    may_be = (_cell == "NA") & (2 * _count > _count.filter(is_other).min().over("column"))
    may_be = may_be.fill_null(False)
    is_sign = _cell.is_in(_SIGNS) & _cell.is_in(["+", "++"]).any().over("column")
    is_label, is_told = is_sign | (may_be & ~is_known), ~is_sign & (may_be | ~is_known)
    words = counts.select("column", "cell", is_label=is_label, is_told=is_told)
    return words.filter(is_word).sort("column", "cell")


def _merges(counts: pl.DataFrame) -> pl.DataFrame:
    """List each column's rarer spellings of a word beside its most usual one.

    Case often carries meaning, as in AA, Aa and aa, or Vrn and vrn. It is taken for a slip only in
    whole words, and not if it sets just one pair apart whose spellings are both common.
    """
    plain = _cell.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    lower = plain.str.to_lowercase().str.strip_suffix(".")
    is_word = lower.str.contains(r"\p{L}{3}|^no$") & ~plain.str.contains(r"\p{Ll}\p{Lu}|/")
    is_word &= ~lower.str.contains(r"^(?:[acgtn]+|aabb.*)$")
    keyed = counts.with_columns(plain=plain, key=pl.when(is_word).then(lower).otherwise(plain))
    variants = keyed.filter(pl.len().over("column", "key") > 1)
    ranked = variants.sort("len", "cell", descending=[True, False]).with_columns(
        pl.col("cell", "len", "plain").first().over("column", "key").name.prefix("usual_")
    )
    is_long = pl.col("key").str.contains(r"^\P{N}*\p{L}{4}|^(?:yes|no)$")
    is_slip = (_count == 1) | (4 * _count <= pl.col("usual_len")) | (pl.len() > 1)
    merged = (is_long & is_slip).any().over("column") | (pl.col("plain") == pl.col("usual_plain"))
    rare = ranked.filter(_cell != pl.col("usual_cell"))
    return rare.select("column", "cell", new="usual_cell", merged=merged)
