"""What a reader must know before trusting the table: what was cut, left out, fixed or assumed."""

from collections.abc import Hashable, Mapping

import numpy as np

from covaria.display import Table, row_count
from covaria.report.columns import marked_rows
from covaria.report.subject import MOST_ROWS, Subject
from covaria.report.wording import listed, quoted
from covaria.tasks.results import Result, findings_in
from covaria.tasks.tables.strongest import TopPairs
from covaria.text import counted

_CUTS = ("--top", "--max-qvalue", "--threshold")


def notes(
    result: Result, subject: Subject, whole: Table, shown: int, skipped: Mapping[Hashable, str]
) -> list[str]:
    """`shown` is how many rows of the `whole` table the page holds."""
    found = [
        *_cut(result, subject, whole, shown),
        *result.notes,
        *_skipped(skipped),
        *(
            [f"Left out by --exclude: {names}."]
            if (names := subject.settings.get("--exclude"))
            else []
        ),
        *subject.cautions,
        *_gaps(whole),
    ]
    if findings_in(whole) is None and "effect" not in whole:
        return found
    if "lag" in whole:
        return [*found, "The rows are taken as a series, and a lag counts its steps."]
    each = "Unless noted above, each" if result.notes else "Each"
    return [*found, f"{each} row of the data counts as an independent observation."]


def _cut(result: Result, subject: Subject, whole: Table, shown: int) -> list[str]:
    total = result.examined if isinstance(result, TopPairs) else row_count(whole)
    if shown >= total:
        return []
    cuts = [f"{flag} {subject.settings[flag]}" for flag in _CUTS if flag in subject.settings]
    noun = "pair" if "left" in whole else "row" if "class" in whole else "column"
    why = f"{listed(cuts)} cut" if shown < MOST_ROWS and cuts else "the page has no room for"
    note = f"The table shows {shown:,} of {counted(total, noun)}: {why} the other {total - shown:,}"
    found = marked_rows(whole)
    if found is not None and not isinstance(result, TopPairs):
        kept = marked_rows(subject.table) if subject.table is not None else found
        lost = int(found.sum()) - (0 if kept is None else int(kept[:shown].sum()))
        note += f", with {counted(lost, 'finding') if lost else 'no finding'} among them"
    return [note + (". --output saves them." if shown == MOST_ROWS else ".")]


def _skipped(skipped: Mapping[Hashable, str]) -> list[str]:
    if not skipped:
        return []
    if len(skipped) <= 2:
        return ["Left out: " + "; ".join(f"{quoted(k)} {why}" for k, why in skipped.items()) + "."]
    names = listed(list(map(quoted, skipped)), 3)
    return [f"Left out {len(skipped):,} columns: {names}. The reasons follow the plots."]


def _gaps(whole: Table) -> list[str]:
    counts = whole.get("n", np.zeros(0))
    if "lag" in whole or not len(counts) or counts.min() > 0.9 * counts.max():
        return []
    return [f"Cells are missing, so the figures rest on {counts.min():,} to {counts.max():,} rows."]
