"""The least p-value that a few rows, or a few subjects, can give."""

from math import factorial, prod

import numpy as np

from covaria.data.variables import Kind, Variables
from covaria.tasks.question import Question
from covaria.tasks.scoring import Scorer

_ENOUGH = 40
"""So many independent units can give any p-value that a table needs."""


def least_pvalue(scorer: Scorer, question: Question, has_target: bool) -> float:
    """Return about what a perfect relation would get, or 0 where that is no limit."""
    rows, null, n = question.rows, scorer.null, question.rows.n
    if (n if rows.subjects is None else len(np.unique(rows.subjects))) >= _ENOUGH:
        return 0.0
    if rows.subjects is None and (null is None or null.is_exchangeable):
        counts = (
            np.unique(question.y.values[0], False, False, True, 0)[1] if has_target else [1] * n
        )
        arrangements = factorial(sum(counts)) / prod(map(factorial, counts))
        return min((1 + np.array_equal(counts, counts[::-1])) / arrangements, 1.0)
    if not has_target:
        return 0.0
    copy = question.y.values.reshape(1, n, -1)[..., 0]
    graded = Variables(Kind.NUMBER, copy + np.ptp(copy) / 100 * np.cos(np.arange(n) ** 2))
    log_p = scorer.score_pair(graded, question.y)[0].log_pvalues
    return 0.0 if log_p is None else float(np.exp(log_p.item()))
