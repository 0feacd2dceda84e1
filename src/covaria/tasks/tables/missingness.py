"""That a cell is missing can be the signal: the gaps of a column, tested against the target."""

from collections.abc import Hashable, Sequence

import numpy as np

from covaria.basics import FloatArray
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Block, Kind, Variables
from covaria.decisions import Decision, InformativeGaps
from covaria.inference.fdr import qvalues
from covaria.kernels.cpu.missing import sum_over_gaps
from covaria.measures.distance import BiasCorrectedDistanceCorrelation
from covaria.tasks.batches import CheckedBlock
from covaria.tasks.scoring import Scorer
from covaria.tasks.significance.nulls import Null

_LEAST_ROWS = 5
_WORTH_TESTING = 2.5
"""A feature of the target must differ in the gaps by so many standard errors. Among several
columns it takes more, as a q-value does."""
_LEVEL = 0.01
GAP_MEASURE = BiasCorrectedDistanceCorrelation()


def gap_log_pvalues(block: Block, target: CheckedBlock, null: Null) -> FloatArray:
    """Test each column that has enough gaps and enough cells, on each target. The rest get NaN."""
    log_p = np.full((block.width, target.width), np.nan)
    for places, variables in block.parts:
        if isinstance(variables, SparseVariables) or variables.usable_rows().min() == variables.n:
            continue
        if variables.kind is Kind.VECTOR:
            variables = Variables(Kind.NUMBER, np.where(variables.present(), 0.0, np.nan))
        y = null.features(target.batches[0])
        n, counts = variables.n, np.zeros(len(places), np.int64)
        terms, sums = Variables(Kind.NUMBER, y.flat).values, np.zeros((len(places), len(y.flat)))
        sum_over_gaps(variables.values, terms, counts, sums)
        enough = np.minimum(counts, n - counts) >= _LEAST_ROWS
        variances = np.outer(counts * (n - counts), y.squares) / n**2
        bar = _WORTH_TESTING**2 + 2 * np.log(enough.sum() or 1)
        differs = (sums**2 > bar * variances + 1e-6).reshape(len(places), len(y), -1).any(axis=2)
        suspect = enough & differs.any(axis=1)
        log_p[places[enough]] = 0.0
        if suspect.any():
            scorer = Scorer(GAP_MEASURE, 0, null)
            gaps = np.isnan(variables.values[suspect]).astype(np.float64)
            flags = scorer.check(Block.of(Variables(Kind.NUMBER, gaps)))
            found = scorer.score(flags, target).log_pvalues
            log_p[places[suspect]] = np.nan_to_num(found) * differs[suspect]  # type: ignore[arg-type]
    return log_p


def informative_gaps(names: Sequence[Hashable], log_pvalues: FloatArray) -> list[Decision]:
    """Name the columns whose gaps depend on the target, the strongest first."""
    tested = np.flatnonzero(~np.isnan(log_pvalues))
    tested = tested[np.argsort(log_pvalues[tested], kind="stable")]
    found = zip(tested.tolist(), qvalues(log_pvalues[tested], len(tested), "bh"), strict=True)
    informative = {names[at]: float(q) for at, q in found if q <= _LEVEL}
    return [InformativeGaps(informative)] if informative else []
