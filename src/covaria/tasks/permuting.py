"""The permutation test, written once for every measure, and the options that choose a test."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.data.variables import Variables
from covaria.executors.jobs import Job, executor, map_job
from covaria.inference.resampling import Scheme, reaches
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.scoring import BATCH_CELLS

Method = Literal["auto", "analytic", "permutation"]

ANALYTIC_ROWS = 30
"""With fewer rows the tail fits are not trusted, and permutations are cheap."""
CALL_SECONDS = 0.1
"""Work is cut into pieces of about this cost, so that progress shows and Ctrl-C is prompt."""


def check_test_options(method: Method, n_resamples: int | None, scheme: Scheme) -> None:
    if method not in ("auto", "analytic", "permutation"):
        raise InputError(f'method must be "auto", "analytic" or "permutation", not {method!r}')
    if n_resamples is not None and not (isinstance(n_resamples, Integral) and n_resamples > 0):
        raise InputError(f"n_resamples must be a positive whole number, not {n_resamples!r}")
    if method == "analytic" and not scheme.is_plain:
        raise InputError('serial= and strata= need resampling; use method="auto"')


def no_analytic_pvalue(measure: Measure[Any]) -> InputError:
    return InputError(
        f'{measure.title} has no sound analytic p-value for these data; use method="auto"'
    )


def stratum_codes(strata: Variables) -> IntArray:
    """One code for each distinct label, or combination of labels. A row without one stays put."""
    labelled, codes = strata.present()[0], np.empty(strata.n, np.int64)
    labels = strata.values.reshape(strata.n, -1)[labelled]
    distinct, inverse = np.unique(labels, axis=0, return_inverse=True)
    codes[labelled] = inverse.ravel()
    codes[~labelled] = len(distinct) + np.arange(strata.n - len(labels))
    if codes.max() + 1 == strata.n:
        raise InputError(
            "every row is a stratum of its own, or is missing its label, so no row can be permuted"
        )
    return codes


def count_reaching(
    measure: Measure[Any],
    xs: Variables,
    y: Variables,
    observed: FloatArray,
    scheme: Scheme,
    resamples: range,
) -> IntArray:
    """For each x, how many of these resamples of y depend on it as strongly as was observed.

    The variables are complete. How the resamples are cut and seeded depends on their shape alone.
    """
    xs, y = scheme.arrange(xs), scheme.arrange(y)
    prepared_xs, prepared_y = measure.prepare(xs), measure.prepare(y)
    seconds = len(xs) * measure.seconds_per_pair(y.n, frozenset([xs.kind, y.kind]))
    size = min(BATCH_CELLS // 4 // y.values.size, BATCH_CELLS // len(xs), CALL_SECONDS / seconds)
    step = max(1, int(size))
    job = _Resampling(measure, prepared_xs, y, prepared_y, measure.strength(observed), scheme, step)
    stride = step * executor().scale
    runs = [resamples[start : start + stride] for start in range(0, len(resamples), stride)]
    counts = np.zeros(len(xs), np.int64)
    for part in map_job(job, runs, "Resampling"):
        counts += part
    return counts


@dataclass(frozen=True)
class _Resampling(Job[range, IntArray]):
    measure: Measure[Any]
    xs: Any
    y: Variables
    prepared_y: Any
    bar: FloatArray
    scheme: Scheme
    step: int
    """Resamples drawn from one seed. It is the same on every device, and so are the p-values."""

    def __call__(self, run: range) -> IntArray:
        measure, starts = self.measure, run[:: self.step]
        drawn = [
            self.scheme.permutations(start, min(start + self.step, run.stop)) for start in starts
        ]
        ys = measure.permute(self.y, self.prepared_y, np.vstack(drawn) if drawn[1:] else drawn[0])
        scores = measure.score(self.xs, ys, Pairs(len(self.bar), len(run)))
        return (reaches(measure.strength(scores), self.bar[:, None]) | np.isnan(scores)).sum(axis=1)
