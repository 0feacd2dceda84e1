"""The transformations that ACE fits to two variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.display import Table
from covaria.executors.threads import running
from covaria.measures.ace import ACE, correlation_of_terms
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.tasks.opening import open_pair
from covaria.tasks.options import NanPolicy
from covaria.tasks.pairs.scores import ONE_PAIR, complete_pair
from covaria.tasks.results import Result
from covaria.tasks.scoring import prepare_both


@dataclass(frozen=True, eq=False, repr=False)
class Transformations(Result):
    """Each array has a row for each row used, and for a vector a column for each coordinate."""

    correlation: float
    """Between the sum of x's terms and the sum of y's: what `dependence` gives."""
    x: FloatArray
    y: FloatArray
    rows: IntArray
    """Which rows of the input were used."""

    def headline(self) -> str:
        return f"ACE transformations of {len(self.rows):,} rows: correlation {self.correlation:.4f}"

    def table(self) -> Table:
        columns: Table = {"row": self.rows}
        for label, terms in [("x", self.x), ("y", self.y)]:
            if terms.ndim == 1:
                columns[label] = terms
            else:
                columns |= {f"{label}{axis}": term for axis, term in enumerate(terms.T)}
        return columns

    def details(self) -> dict[str, Any]:
        return {"correlation": self.correlation}


def ace_transformations(
    x: Any, y: Any, *, measure: MeasureLike = "ace", nan_policy: NanPolicy = "raise"
) -> Transformations:
    """Fit the smooth functions of x and of y that are most correlated, by ACE.

    Parameters
    ----------
    x, y, nan_policy
        As in `dependence`. Several columns of x get one additive term each.
    measure : ACE, optional
        To set its options, as in `covaria.measures.ACE(bass=0)`.

    Returns
    -------
    Transformations
        The values of both functions, their correlation, and the rows that were used.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200)
    >>> fit = ace_transformations(x, np.exp(x**2))
    >>> round(fit.correlation, 2), bool(np.corrcoef(fit.x, x**2)[0, 1] > 0.99)
    (1.0, True)
    """
    ace = resolve(measure)
    if not isinstance(ace, ACE):
        raise InputError(f"only ACE fits transformations, and {ace.name} does not")
    with running():
        question, has_constant = complete_pair(open_pair(x, y), ace, nan_policy)
        xs, ys = prepare_both(ace, question.x, question.y)
        if has_constant:
            fits = np.zeros_like(xs.points), np.zeros_like(ys.points)
        else:
            fits = ace.transform(xs, ys, *ONE_PAIR.indices())
    of_x, of_y = (terms[0] if len(terms) == 1 else terms.T for (terms,) in fits)
    return Transformations(correlation_of_terms(*fits).item(), of_x, of_y, question.input_rows)
