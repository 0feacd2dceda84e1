"""That a cell is missing can be the signal: the gaps of a column, tested against the target."""

from collections.abc import Hashable, Sequence

import numpy as np

from covaria.basics import FloatArray
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Block, Kind, Variables
from covaria.display import pvalue_text
from covaria.inference.fdr import qvalues
from covaria.kernels.cpu.missing import sum_over_gaps
from covaria.measures.distance import BiasCorrectedDistanceCorrelation
from covaria.tasks.batches import CheckedBlock
from covaria.tasks.scoring import Scorer
from covaria.tasks.significance.nulls import Null
from covaria.text import excerpt, some

_LEAST_ROWS = 5
_WORTH_TESTING = 2.5
"""Standard errors, by which the mean of a feature of the target differs in the gaps. Among
several columns it takes more, as a q-value does."""
_LEVEL = 0.01
GAP_MEASURE = BiasCorrectedDistanceCorrelation()


def gap_log_pvalues(block: Block, target: CheckedBlock, null: Null) -> FloatArray:
    """For each column with enough gaps, and enough cells; NaN for the others."""
    log_p, y = np.full(block.width, np.nan), null.features(target.batches[0])
    for places, variables in block.parts:
        if isinstance(variables, SparseVariables):
            continue
        if variables.kind is Kind.VECTOR:
            variables = Variables(Kind.NUMBER, np.where(variables.present(), 0.0, np.nan))
        n, counts = variables.n, np.zeros(len(places), np.int64)
        terms, sums = Variables(Kind.NUMBER, y.flat).values, np.zeros((len(places), len(y.flat)))
        sum_over_gaps(variables.values, terms, counts, sums)
        enough = np.minimum(counts, n - counts) >= _LEAST_ROWS
        variances = np.outer(counts * (n - counts), y.squares) / n**2
        bar = _WORTH_TESTING**2 + 2 * np.log(enough.sum() or 1)
        suspect = enough & (sums**2 > bar * variances + 1e-6).any(axis=1)
        log_p[places[enough]] = 0.0
        if suspect.any():
            scorer = Scorer(GAP_MEASURE, 0, null)
            gaps = np.isnan(variables.values[suspect]).astype(np.float64)
            flags = scorer.check(Block.of(Variables(Kind.NUMBER, gaps)))
            found = scorer.score(flags, target).log_pvalues
            log_p[places[suspect]] = np.nan_to_num(found[:, 0])  # type: ignore[index]
    return log_p


def informative_gaps(names: Sequence[Hashable], log_pvalues: FloatArray) -> dict[Hashable, float]:
    """The q-value of each column whose gaps depend on the target, the strongest first."""
    tested = np.flatnonzero(~np.isnan(log_pvalues))
    tested = tested[np.argsort(log_pvalues[tested], kind="stable")]
    found = zip(tested.tolist(), qvalues(log_pvalues[tested], len(tested), "bh"), strict=True)
    return {names[at]: float(q) for at, q in found if q <= _LEVEL}


def gap_notes(informative: dict[Hashable, float]) -> list[str]:
    listed = some(
        [f"{excerpt(str(name))} (q {pvalue_text(q)})" for name, q in informative.items()], 6
    )
    note = f"Whether a cell is missing predicts the target, in {listed}. The scores leave that out."
    return [note] if informative else []
