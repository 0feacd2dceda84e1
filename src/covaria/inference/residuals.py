"""The features of a variable, less what the covariates say about them."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.scaling import unit_rows
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import (
    LEVEL,
    NORMAL_SCORE,
    SHAPES,
    TREND,
    Features,
    RankScores,
    as_numbers,
    gaps_of,
    indicators,
    of_numbers,
)
from covaria.inference.stored import StoredFeatures

DETERMINED = 1e-3
"""With less than this share of its variance left, a variable is a function of the covariates."""
_MOST_TIED, _GLANCE = 0.04, 64
_GRADED = 0.3
"""A number is finely graded if no value has more than this share of its rows."""
_SHORT, _CLOSE = 60, 4.0
MAY_BE_STEPS, _MUCH_EXPLAINED = 0.7, 0.5


@dataclass(frozen=True)
class Residuals:
    features: Features
    shares: FloatArray
    """The share of each variable's variance that is left."""
    unfitted: Features
    """The features before their own fit. Those of an untied number are ranks of its residual."""

    @lazy
    def leaks(self) -> FloatArray:
        """The most that the last fit explained of any feature of each variable, as a share."""
        before = self.unfitted.squares
        return ((before - self.features.squares) / np.maximum(before, 1e-300)).max(axis=1)


def residual_features(variables: Variables, adjustment: Adjustment, refined: bool) -> Residuals:
    """Unless `refined`, only the base is fitted, which is quick but may leave confounding."""
    if isinstance(variables, SparseVariables):
        assert not refined
        (left,) = StoredFeatures.of(variables, adjustment, SHAPES)
        whole = replace(left, fit=adjustment.of_mean)
        return Residuals(left, left.squares[:, TREND] / whole.squares[:, TREND], whole)
    if variables.kind is Kind.CATEGORY:
        unfitted = indicators(variables, adjustment.covariates.places)
        features = adjusted(unfitted, adjustment, refined)
        shares = features.squares.sum(axis=1) / unfitted.squares.sum(axis=1)
    else:
        k, present = len(variables), gaps_of(variables)
        found = _of_numbers(*as_numbers(variables, present), adjustment, refined)
        unfitted, features = (
            of_numbers(found[0], k, present),
            of_numbers(found[1], k, present, *found[3:]),
        )
        shares = found[2].reshape(k, -1).max(axis=1)
    if variables.kind is not Kind.VECTOR:
        suspects = np.flatnonzero((shares < MAY_BE_STEPS) & (shares > DETERMINED))
        for index in suspects if refined else suspects[_few_values(variables.values[suspects])]:
            values = variables.values[index]
            may_turn = len(np.unique(values)) <= variables.n / 4 + 1
            if any(_is_steps(values, z, may_turn) for z in adjustment.covariates.ranked):
                shares[index] = 0.0
    features.values[shares <= DETERMINED] = 0.0  # ranks would magnify mere rounding
    return Residuals(replace(features), shares, unfitted)


def adjusted(features: Features, adjustment: Adjustment, refined: bool) -> Features:
    present = features.present
    rows = None if present is None else present.repeat(len(features.shapes), axis=0)
    if not refined:
        return features.with_values(adjustment.residuals(features.flat, rows))
    after_trend = np.where(features.shapes == LEVEL, 0, features.shapes - TREND)
    leaders = np.arange(len(features.flat)) - np.tile(after_trend, len(features))
    left, spent = adjustment.refined(features.flat, rows, leaders)
    return replace(features.with_values(left), spent=spent.reshape(len(features), -1))


def _of_numbers(
    numbers: FloatArray, present: BoolArray | None, adjustment: Adjustment, refined: bool
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, BoolArray]:
    """Ranking the residual, and not the variable, keeps the power under strong confounding.

    That is wrong for counts and flags, whose residuals would reveal the covariates. Return the
    features before and after their fit, the shares left, and the rest of the fields of `Features`.
    """
    k, ranks, shapes = len(numbers), RankScores(numbers, present), np.array(SHAPES)
    is_tied = ranks.ties > np.maximum(_MOST_TIED * ranks.counts, 2)
    spent, shares, parts = np.zeros((k, len(shapes))), np.empty(k), []
    for which in filter(len, [np.flatnonzero(is_tied), np.flatnonzero(~is_tied)]):
        rows, own = (
            None if present is None else present[which],
            numbers[which] if len(which) < k else numbers,
        )
        if is_tied[which[0]]:
            whole = Features(_unranked(ranks.of(SHAPES, which), own, rows), shapes, rows)
            part = adjusted(whole, adjustment, refined)
            before = whole.squares[:, TREND]
            shares[which] = part.squares[:, TREND] / np.where(before > 0, before, 1.0)
        else:
            scores = _unranked(ranks.of((NORMAL_SCORE,), which), own, rows)[:, 0]
            if refined:
                left, spent[which, TREND], shares[which] = _best_scale(
                    scores, own, rows, adjustment
                )
            else:
                left = adjustment.residuals(scores, rows)
                shares[which] = np.vecdot(left, left) / ranks.counts[which]
            again = RankScores(left.round(11) if refined else left, rows).of()
            whole = Features(_unranked(again, left, rows), shapes, rows)
            part = adjusted(whole, adjustment, refined) if refined else whole
        if part.spent is not None:
            spent[which] = np.maximum(spent[which], part.spent)
        parts.append((whole.values, part.values))
    places = np.argsort(np.argsort(~is_tied, kind="stable"))
    unfitted, values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)[:, places]
    normal = np.outer(ranks.ties <= _GRADED * ranks.counts, shapes == TREND)
    return unfitted, values, shares, spent, normal


def _unranked(scores: FloatArray, numbers: FloatArray, present: BoolArray | None) -> FloatArray:
    """In a short sample, put the numbers themselves in the place of their normal scores, where the
    two are close. Ranks would hide the gap between two small groups."""
    if numbers.shape[1] <= _SHORT:
        trends, known = scores[:, TREND], True if present is None else present
        values = unit_rows(
            np.where(known, numbers, np.mean(numbers, 1, keepdims=True, where=known))
        )
        values *= np.linalg.norm(trends, axis=1, keepdims=True)
        is_close = np.square(values - trends).sum(axis=1) < _CLOSE
        trends[is_close] = values[is_close]
    return scores


def _best_scale(
    scores: FloatArray, numbers: FloatArray, present: BoolArray | None, adjustment: Adjustment
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Residuals of the normal scores; or of the values, if those leave less of their bulk.

    That matters only where the covariates explain much, as in a sum of two of them.
    """
    left, spent = adjustment.refined(scores, present)
    shares = np.vecdot(left, left) / np.vecdot(scores, scores)
    if len(which := np.flatnonzero(shares < _MUCH_EXPLAINED)):
        rows = None if present is None else present[which]
        values = numbers[which] / 2 - _medians(numbers[which], rows) / 2
        values = np.nan_to_num(values / np.nanmax(np.abs(values), axis=1, keepdims=True))
        values /= values.std(axis=1, keepdims=True)
        other, other_spent = adjustment.refined(values, rows)
        bulk, other_bulk = (
            np.square(_medians(np.abs(part), rows) / _medians(np.abs(whole), rows))[:, 0]
            for part, whole in [(left[which], scores[which]), (other, values)]
        )
        better = other_bulk < 0.8 * bulk
        left[which[better]], spent[which[better]] = other[better], other_spent[better]
        shares[which] = np.minimum(shares[which], np.maximum(other_bulk, other.var(axis=1)))
    return left, spent, shares


def _medians(values: FloatArray, present: BoolArray | None) -> FloatArray:
    if present is None:
        return np.median(values, axis=1, keepdims=True)
    return np.nanmedian(np.where(present, values, np.nan), axis=1, keepdims=True)


def _few_values(values: FloatArray) -> BoolArray:
    """Whether some of the first rows tie. A column of many values shows by its small residual."""
    return np.asarray((np.diff(np.sort(values[:, :_GLANCE]), axis=1) == 0).any(axis=1))


def _is_steps(values: FloatArray, ranked: IntArray, may_turn: bool) -> bool:
    """Whether each value holds for one interval of a covariate, as in a rounded or binned copy.

    Only a column with few values may turn, so a glance rules out most others.
    """
    glance = np.diff(values[np.argsort(ranked[:_GLANCE])])
    if not may_turn and (glance > 0).any() and (glance < 0).any():
        return False
    by_rank = np.full(ranked.max() + 1, np.nan)
    known = ~np.isnan(values)
    by_rank[ranked[known]] = values[known]
    if (by_rank[ranked] != values)[known].any():
        return False
    by_rank = by_rank[~np.isnan(by_rank)]
    starts = by_rank[np.r_[True, by_rank[1:] != by_rank[:-1]]]
    is_monotone = abs(np.sign(np.diff(starts)).sum()) == len(starts) - 1
    return bool(is_monotone or len(by_rank) / 4 >= len(starts) == len(np.unique(starts)))
