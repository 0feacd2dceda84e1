"""Every named measure. What is imported "as" itself is exported as `covaria.measures.Name`."""

from collections.abc import Callable
from typing import Any, TypeAlias

from covaria.basics import InputError
from covaria.measures.ace import ACE as ACE
from covaria.measures.cca import CCA as CCA
from covaria.measures.concordance import Hoeffding as Hoeffding, Kendall as Kendall
from covaria.measures.copula_mmd import CopulaMMD as CopulaMMD
from covaria.measures.distance import (
    BiasCorrectedDistanceCorrelation as BiasCorrectedDistanceCorrelation,
    DistanceCorrelation as DistanceCorrelation,
)
from covaria.measures.function import Function
from covaria.measures.hsic import HSIC as HSIC
from covaria.measures.information import MutualInformation as MutualInformation
from covaria.measures.kcca import KCCA as KCCA, KGV as KGV
from covaria.measures.mic import (
    MAS as MAS,
    MCN as MCN,
    MEV as MEV,
    MIC as MIC,
    MICe as MICe,
    TICe as TICe,
)
from covaria.measures.pearson import Pearson as Pearson
from covaria.measures.predictability import (
    KernelPredictability as KernelPredictability,
    Predictability as Predictability,
)
from covaria.measures.protocol import (
    Measure as Measure,
    Pairs as Pairs,
    PairwiseMeasure as PairwiseMeasure,
)
from covaria.measures.rdc import RDC as RDC
from covaria.measures.sirs import SIRS as SIRS
from covaria.measures.spearman import Spearman as Spearman
from covaria.measures.xi import Xi as Xi
from covaria.text import keyword, unknown

MeasureLike: TypeAlias = str | Measure[Any] | Callable[..., Any]

_MEASURES: list[Measure[Any]] = [
    DistanceCorrelation(),
    BiasCorrectedDistanceCorrelation(),
    Pearson(),
    Spearman(),
    Kendall(),
    CCA(),
    KCCA(),
    KGV(),
    ACE(),
    MIC(),
    MICe(),
    TICe(),
    MAS(),
    MEV(),
    MCN(),
    HSIC(),
    CopulaMMD(),
    RDC(),
    SIRS(),
    Xi(),
    Hoeffding(),
    MutualInformation(),
    Predictability(),
    KernelPredictability(),
]
CATALOGUE = {measure.name: measure for measure in _MEASURES}


def resolve(measure: MeasureLike) -> Measure[Any]:
    """The measure that a name, a measure object or a function of two arrays stands for."""
    if isinstance(measure, Measure):
        return measure
    if isinstance(measure, type) and issubclass(measure, Measure):
        return measure()
    if callable(measure):
        return Function(measure)
    if not isinstance(measure, str):
        raise TypeError(f"measure must be a name, a measure or a function, not {measure!r}")
    if keyword(measure) not in CATALOGUE:
        raise InputError(unknown("measure", measure, CATALOGUE))
    return CATALOGUE[keyword(measure)]
