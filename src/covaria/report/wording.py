"""What each kind of result says, in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.basics import InputError
from covaria.display import Table, pvalue_text
from covaria.figures.of_data import missed_by_pearson, pearson_of_columns
from covaria.tasks.modelling.ica import Separation
from covaria.tasks.modelling.noise import GammaTest, NoiseEstimate
from covaria.tasks.modelling.selection import Selection
from covaria.tasks.modelling.weighting import Weighting
from covaria.tasks.pairs.independence import HypothesisTest
from covaria.tasks.results import LEVEL, Result
from covaria.tasks.tables.markers import Markers
from covaria.tasks.tables.matrix import Matrix
from covaria.tasks.tables.screening import Screening
from covaria.tasks.tables.strongest import TopPairs
from covaria.text import counted

CAPTIONS = {
    "ranking": "The scores, strongest first.",
    "scatter": "The data itself. Orange lines follow the median; in a strip, also the quartiles.",
    "pearson": "A point well above the dashed line is a dependence that is not a straight line.",
    "heatmap": "Columns that go together stand together and form dark blocks.",
    "pvalue": "The p-value, on a logarithmic scale.",
    "variance": "What the inputs could predict, and what no model of them can.",
    "m_test": "If the curve has levelled off, more rows would change the estimate little.",
    "line": "Where the line meets the axis, the inputs are equal and only noise is left.",
    "path": "How the search went, step by step.",
    "importance": "How far the score falls when one selected input is left out.",
    "weights": "The target changes fastest along the inputs that weigh most.",
    "sources": "Each source, with the distribution of its values at the right.",
    "mixing": "Each channel as a mixture of the sources.",
}
MEANINGS = {
    "score": "The strength of the dependence. Near 0, the measure found none.",
    "statistic": "The strength of the dependence. Near 0, the measure found none.",
    "residual": "The score of what is left of the column once the better ones are taken out.",
    "pvalue": "The chance of a score this strong if there were no dependence.",
    "qvalue": "Of the findings with a q-value up to this, the share expected to be false.",
    "n": "The rows that were used: those in which no cell of the pair is missing.",
    "residual_variance": "The least mean squared error that a model of these inputs can reach.",
    "gamma": "The least mean squared error that a model of these inputs can reach.",
    "noise_sd": "The root of the residual variance, in the units of the output.",
    "predictability": "The share of the variance that the best possible model would explain.",
    "slope": "How rough the function is, along the standardised inputs.",
    "v_ratio": "The share of the variance that is noise.",
    "importance": "How much predictability is lost without this input.",
    "weight": "The input's weight, where the heaviest has 1.",
    "variance_share": "The source's share of the variance of the standardised channels.",
    "excess_kurtosis": "0 for a normal source; above 0 for a spiky one, below for a flat one.",
}
_NO_CAUSE = "Dependence does not show that one variable causes the other."


def findings(result: Result, table: Table, data: Any, target: Any) -> list[str]:
    about = _listed(list(map(_quoted, target))) if isinstance(target, list) else "the target"
    sentences = []
    if isinstance(result, Screening):
        sentences = _screening(result, about) + _nonlinear(result, data, target)
    elif isinstance(result, Markers):
        sentences = [
            f"Higher in {_quoted(label)} than in the rest: {_listed(list(map(_quoted, names)))}."
            for label, names in result.top(3).items()
            if names
        ]
    elif isinstance(result, Matrix | TopPairs):
        sentences = _pairs(result, table)
    elif isinstance(result, HypothesisTest):
        sentences = [_test(result)]
    elif isinstance(result, NoiseEstimate):
        sentences = _noise(result.outputs, result.predictability, result.residual_variance)
    elif isinstance(result, GammaTest):
        shares, variances = 1 - np.atleast_1d(result.v_ratio), np.atleast_1d(result.gamma)
        sentences = _noise(result.outputs, shares, variances)
    elif isinstance(result, Selection | Weighting) and result.selected:
        sentences = [_selection(result, about)]
    elif isinstance(result, Separation):
        sentences = [
            f"The {len(result.names):,} channels were separated into "
            f"{counted(len(result.unmixing), 'source')}, made as independent as the data allows. "
            f"They carry {result.variance_shares.sum():.0%} of the variance."
        ]
    return sentences + result.own_remarks()


def _screening(result: Screening, about: str) -> list[str]:
    table = result.table()
    if not len(table["score"]):
        return ["No column could be scored."]
    names = [_quoted(name) for name in table["column"][:3]]
    total = counted(len(table["score"]), "column")
    return _ranked(table, names, f"a dependence with {about}", total)


def _pairs(result: Matrix | TopPairs, table: Table) -> list[str]:
    if not len(table["score"]):
        return ["No pair was found."]
    names = [
        f"{_quoted(left)} with {_quoted(right)}"
        for left, right in zip(table["left"][:3], table["right"][:3], strict=True)
    ]
    total = counted(len(table["score"]), "pair")
    if isinstance(result, TopPairs):
        total = f"the strongest {total} (of {result.examined:,})"
    return _ranked(table, names, "a dependence", total)


def _ranked(table: Table, names: list[str], what: str, total: str) -> list[str]:
    scores = table["score"]
    leaders = _listed([f"{name} ({score:.2f})" for name, score in zip(names, scores, strict=False)])
    strongest = f"The ranking is led by {leaders}."
    if "qvalue" not in table or np.isnan(table["qvalue"]).all():
        return [strongest, f"Of {total}, none was tested: chance alone gives some high scores."]
    count = int((table["qvalue"] <= LEVEL).sum())
    if not count:
        none = f"Of {total}, none shows {what} beyond what chance explains (q ≤ {LEVEL:g})."
        return [none, strongest]
    return [
        f"Of {total}, {count:,} show{'s' * (count == 1)} {what} that chance is unlikely to "
        f"explain. At most about {LEVEL:.0%} of such findings are expected to be false.",
        strongest,
    ]


def _nonlinear(result: Screening, data: Any, target: list[str] | None) -> list[str]:
    # Other measures are not on the scale of a correlation, and untested scores may be noise.
    if data is None or result.measure not in ("dcor", "dcor_bc") or result.qvalues is None:
        return []
    try:
        pearson = pearson_of_columns(result, data, target)
    except InputError:  # the target is a category or a vector
        return []
    table = result.table()
    missed = [
        f"{_quoted(table['column'][row])} "
        f"(Pearson {pearson[row]:.2f}, score {table['score'][row]:.2f})"
        for row in missed_by_pearson(table, pearson)
    ]
    return [f"A straight line would understate {_listed(missed, 3)}."] if missed else []


def _test(result: HypothesisTest) -> str:
    figures = f"statistic {result.statistic:.3f}, p {pvalue_text(result.pvalue)}, {result.n:,} rows"
    if result.pvalue <= LEVEL:
        return f"The data speaks against {result.hypothesis} ({figures})."
    return (
        f"The data is compatible with {result.hypothesis} ({figures}). That does not prove it: "
        "a weak effect needs more rows to show."
    )


def _noise(outputs: Sequence[Any], shares: Any, variances: Any) -> list[str]:
    return [
        f"The best possible model of these inputs would explain about {np.clip(share, 0, 1):.1%} "
        f"of the variance of {_quoted(name)}. Its typical error would be "
        f"{np.sqrt(max(variance, 0)):.3g}."
        if share == share
        else f"{_quoted(name)} is constant."
        for name, share, variance in zip(outputs[:10], shares, variances, strict=False)
    ]


def _selection(result: Selection | Weighting, about: str) -> str:
    names = [_quoted(result.label(name)) for name in result.selected]
    return (
        f"To predict {about}, keep {_listed(names, 12)}, out of {len(result.names):,} candidates."
    )


def method(result: Result) -> list[str]:
    if isinstance(result, Screening | Markers | Matrix | TopPairs):
        how = f"P-values: {result.method}. The q-values allow for the number of tests made."
        return [
            f"Each score is the {result.estimator} of one pair. Missing cells were left out pair "
            "by pair. A variable that matters only together with others can score low.",
            *([how] if result.method else []),
            _NO_CAUSE,
        ]
    if isinstance(result, HypothesisTest):
        return [f"{result.headline()}.", _NO_CAUSE]
    if isinstance(result, Separation):
        return [
            "The channels were standardised and whitened, then rotated to minimise the "
            f"{result.contrast} between the sources, whose sign and scale are arbitrary."
        ]
    sentences = [
        f"{result.headline()}.",
        "Rows with nearly equal inputs should have nearly equal outputs. What difference remains "
        "is noise, which no model can predict. No form of function is assumed.",
    ]
    if isinstance(result, Selection | Weighting):
        sentences.append(
            "A search flatters its own choice, so some rows were held out to judge it. Inputs that "
            "were passed over may still depend on the target, but add nothing to those kept."
        )
    return sentences


def _quoted(name: Any) -> str:
    return f"“{name}”"


def _listed(items: list[str], most: int = 6) -> str:
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
