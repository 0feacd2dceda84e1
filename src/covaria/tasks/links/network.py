"""The pairs of columns that are linked directly, and not through other columns."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, IntArray
from covaria.checks import check_positive
from covaria.data.memory import check_room
from covaria.data.plain import PlainTable, plain_columns
from covaria.decisions import Decision, Doubts, LinksCut, Remark, RowsSampled
from covaria.display import Table, name_column
from covaria.executors.jobs import map_job
from covaria.inference.fdr import qvalues
from covaria.inference.resampling import Rng, seed_of
from covaria.messages import Message, Option
from covaria.search.effects import LEAST_INCLUSION, needed
from covaria.tasks.asking import Asked, asking
from covaria.tasks.links.confirming import Confirming, Link
from covaria.tasks.links.neighbourhoods import SHORTLIST, WHOLE_UP_TO, Neighbourhood, neighbourhoods
from covaria.tasks.options import Duplicates, Switch
from covaria.tasks.results import Result
from covaria.tasks.scoring import rows_needed
from covaria.text import counted

MOST_ROWS = 20_000
"""So many rows show every link that is strong enough to keep."""
LEAST_STRENGTH = 0.05
_KEPT_CELLS = 1 << 22
_MOST_GIVEN, _BYTES_PER_CELL = 8, 32


@dataclass(frozen=True)
class Effort:
    neighbours: int = 12
    """The most columns that one column may select."""
    links: int | None = None
    """The most links to test, which are then the strongest."""


@dataclass(frozen=True, eq=False, repr=False)
class Network(Result):
    """The arrays of one dimension follow the links, of which the strongest is first."""

    names: list[Hashable]
    values: FloatArray
    """The strength of every pair, kept or not: the root of the share that one end explains of what
    the other's neighbours leave, weighted by its probability and averaged over both ends. It is NaN
    for a skipped column, and 0 on the diagonal."""
    left: list[Hashable]
    right: list[Hashable]
    strengths: FloatArray
    probabilities: FloatArray
    """The probability that one end needs the other."""
    qvalues: FloatArray
    """The conditional test's q-values, which allow for every pair of the table."""
    directions: IntArray
    doubtful: BoolArray
    fdr: float

    def headline(self) -> str:
        columns = counted(len(self.names) - len(self.skipped), "column")
        links = counted(len(self.left), "direct link")
        return f"{links} among {columns}, at a false-discovery rate of {self.fdr:g}"

    def table(self) -> Table:
        return {
            "left": name_column(self.left),
            "right": name_column(self.right),
            "strength": self.strengths,
            "direction": self.directions,
            "probability": self.probabilities,
            **({"doubtful": self.doubtful} if self.doubtful.any() else {}),
            "test_qvalue": self.qvalues,
        }

    def details(self) -> dict[str, Any]:
        return {"fdr": self.fdr}

    def node_link_data(self) -> dict[str, Any]:
        """Return the graph as `networkx.node_link_graph` reads it, with strengths as weights."""
        table = self.table()
        keys = {"left": "source", "right": "target", "strength": "weight"}
        rows = zip(*(cells.tolist() for cells in table.values()), strict=True)
        return {
            "directed": False,
            "multigraph": False,
            "graph": self.details(),
            "nodes": [{"id": name} for name in self.names if name not in self.skipped],
            "edges": [{keys.get(k, k): v for k, v in zip(table, row, strict=True)} for row in rows],
        }


def network(
    X: Any,
    *,
    fdr: float = 0.1,
    given: Any = None,
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
    rng: Rng = 0,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> Network:
    """Find the pairs of columns that are linked directly, and not through other columns.

    Each column selects the others that it needs. A link counts if either end needs the other, and
    the conditional test confirms it.

    Parameters
    ----------
    fdr : float
        The share of the links that may be false, on average.

    The other options are those of `screen`.

    Returns
    -------
    Network
        Its table lists the links, and `.values` has the strength of every pair.

    Examples
    --------
    >>> steps = np.random.default_rng(0).normal(size=(300, 3))
    >>> chain = network(steps.cumsum(axis=1))
    >>> sorted(zip(chain.left, chain.right))
    [(0, 1), (1, 2)]
    """
    check_positive("fdr", fdr, 1)
    with asking(locals() | {"measure": None, "fdr": "bh"}) as asked:
        return network_of(asked, fdr, min_rows, Effort())


def network_of(asked: Asked, fdr: float, min_rows: int | None, effort: Effort) -> Network:
    question, names = asked.question, list(asked.question.candidates.names)
    way_out = Message(Option("top_pairs"), " finds the strongest pairs of a wider table")
    check_room(_BYTES_PER_CELL * len(names) ** 2, f"a network of {len(names):,} columns", way_out)
    min_rows = rows_needed(min_rows, question.rows.n, asked.chosen.measure)
    if (n := question.rows.n) > MOST_ROWS:
        rows = np.random.default_rng(seed_of(asked.options.rng)).choice(n, MOST_ROWS, replace=False)
        question = question.on_rows(np.sort(rows)).noting(RowsSampled(n, {"links": MOST_ROWS}))
    min_rows = min(min_rows, MOST_ROWS)
    asked.testing(question, has_target=False)  # so that a fault in the row options shows at once
    question = question.usable(min_rows)
    usable = np.flatnonzero([name not in question.skipped for name in names])
    if len(usable) < 2:
        raise InputError("a network needs at least 2 usable columns")
    outliers = question.outliers()
    if question.rows.n * len(usable) <= _KEPT_CELLS:  # each column is read many times
        columns = list(plain_columns(question.candidates, {}))
        question = replace(question, candidates=PlainTable(columns))
    asked = replace(asked, question=question)
    found = neighbourhoods(asked, min_rows, effort.neighbours)
    values = np.zeros((len(names), len(names)))
    for at, one in zip(usable, found, strict=True):
        expected = one.inclusion * one.shares / 2
        values[at, usable[one.places]] += expected
        values[usable[one.places], at] += expected
    np.sqrt(values, out=values)
    skipped = np.setdiff1d(np.arange(len(names)), usable)
    values[skipped] = values[:, skipped] = np.nan

    likely = _likely_links(found, lambda *pair: values[*usable[list(pair)]])
    links, tests = list(likely), len(usable) * (len(usable) - 1) // 2
    ends = usable[np.array([(one.source, one.target) for one in links], np.int64).reshape(-1, 2)]
    strengths, probabilities = values[*ends.T], np.array(list(likely.values()))
    kept = needed(probabilities, fdr)
    if len(kept) > (effort.links or len(kept)):
        question = question.noting(LinksCut(effort.links or 0, len(kept)))
        kept = kept[np.argsort(-strengths[kept], kind="stable")[: effort.links]]
    hopeless = np.log(fdr * max(len(kept), 1) / tests)
    job = Confirming(asked, min_rows, hopeless)
    verdicts = list(map_job(job, [links[at] for at in kept], "Confirming links"))
    chances = qvalues(np.array([one.log_pvalue for one in verdicts]), tests, "bh")
    passed = np.flatnonzero(chances <= fdr)
    passed = passed[needed(probabilities[kept[passed]], fdr)]
    passed = passed[np.argsort(-strengths[kept[passed]], kind="stable")]
    kept, ends = kept[passed], np.sort(ends[kept[passed]])
    doubtful = np.array([verdicts[at].is_doubtful for at in passed], np.bool_)
    return Network(
        names=names,
        values=values,
        left=[names[at] for at in ends[:, 0]],
        right=[names[at] for at in ends[:, 1]],
        strengths=strengths[kept],
        probabilities=probabilities[kept],
        qvalues=chances[passed],
        directions=np.array([verdicts[at].direction for at in passed], np.int64),
        doubtful=doubtful,
        fdr=fdr,
        skipped=question.skipped,
        decisions=(
            *outliers,
            *_of_fits(found),
            *[Doubts(int(doubtful.sum()))] * bool(doubtful.any()),
            *question.rows.decisions(),
            *question.decisions,
        ),
    )


def _likely_links(
    found: list[Neighbourhood], strength: Callable[[int, int], float]
) -> dict[Link, float]:
    """Give each link that may be kept, as its surer end sees it, with its probability."""
    best: dict[frozenset[int], tuple[float, int, int, int]] = {}
    for target, one in enumerate(found):
        for at in np.flatnonzero(one.inclusion >= LEAST_INCLUSION):
            source = int(one.places[at])
            offer = round(one.inclusion[at], 3), -len(one.chosen), source, target
            if strength(*(pair := frozenset([source, target]))) >= LEAST_STRENGTH:
                best[pair] = max(offer, best.get(pair, offer))
    links = {}
    for probability, _, source, target in best.values():
        given = [at for at in found[target].chosen if at != source][:_MOST_GIVEN]
        shared = [
            at
            for at in given
            if min(strength(at, source), strength(at, target)) > strength(source, target)
        ]
        shared = [at for at in shared if at not in found[target].in_products]  # as in XOR
        links[Link(source, target, tuple(given), tuple(shared))] = probability
    return links


def _of_fits(found: list[Neighbourhood]) -> list[Decision]:
    decisions = list({type(one): one for each in found for one in each.decisions}.values())
    note = f"Each column's links were sought among the {SHORTLIST} that it depends on most."
    return decisions + [Remark(note)] * (len(found) > WHOLE_UP_TO)
