"""The cheapest route to the centred product of any two forms."""

from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.centring import centre_pairs
from covaria.measures.distance.blas import blas_seconds, cross_by_blas, tree_seconds
from covaria.measures.distance.categories import Categories, cross_category
from covaria.measures.distance.flags import Flags, cross_flags
from covaria.measures.distance.forms import Form, Summable
from covaria.measures.distance.points import as_points, cross_points
from covaria.measures.distance.scalars import Scalars, cross_compact, cross_scalars
from covaria.measures.distance.steps import Steps, cross_steps
from covaria.measures.protocol import Pairs


def centred_products(xs: Form, ys: Form, pairs: Pairs) -> FloatArray:
    """(2, pairs): sum AB, and sum AA times sum BB, of the centred matrices."""
    if not (isinstance(xs, Summable) and isinstance(ys, Summable)):
        xy, xx, yy = cross_points(
            as_points(_general(xs)), as_points(_general(ys)), *pairs.indices()
        )
        return np.array([xy, xx * yy])
    if pairs.is_grid and isinstance(ys, Flags) and isinstance(xs, Scalars | Steps):
        return centred(cross_flags(as_scalars(xs), ys), xs, ys, pairs)
    if pairs.is_grid and _suits_blas(xs, ys, pairs):
        assert isinstance(xs, Scalars) and isinstance(ys, Scalars)
        return centred(cross_by_blas(xs, ys), xs, ys, pairs)
    if pairs.is_grid and min(pairs.shape) > 1:  # one y after another, so that it stays in the cache
        right, left = Pairs(*pairs.shape[::-1]).indices()
        sums = _cross_sums(xs, ys, left, right).reshape(2, *pairs.shape[::-1])
        return centred(sums.swapaxes(1, 2).reshape(2, -1), xs, ys, pairs)
    return centred(_cross_sums(xs, ys, *pairs.indices()), xs, ys, pairs)


def centred(sums: FloatArray, xs: Summable, ys: Summable, pairs: Pairs) -> FloatArray:
    """`centred_products`, from the (2, pairs) cross sums of the kernels."""
    x: Any = xs.total, xs.variance, xs.rows
    y: Any = ys.total, ys.variance
    if pairs.is_listed:
        x, y = tuple(one[pairs.left] for one in x), tuple(one[pairs.right] for one in y)
    sums = np.ascontiguousarray(sums)
    centre_pairs(sums, x, y, pairs.is_grid, xs.diagonal)
    return sums


def as_scalars(form: Form) -> Scalars:
    """The sorted form of a batch of numbers."""
    scalars = _general(form)
    assert isinstance(scalars, Scalars)
    return scalars


def _general(form: Form) -> Form:
    return form.sorted if isinstance(form, Steps) else form


def _suits_blas(xs: Form, ys: Form, pairs: Pairs) -> bool:
    dense = isinstance(xs, Scalars) and isinstance(ys, Scalars) and not xs.is_compact
    return dense and blas_seconds(xs.n, *pairs.shape) < tree_seconds(xs.n)


def _cross_sums(xs: Form, ys: Form, left: IntArray, right: IntArray) -> FloatArray:
    """The sums are symmetric, so the form with the simpler kernel may always come first."""
    if isinstance(xs, Scalars):
        if isinstance(ys, Scalars):
            return (cross_compact if xs.is_compact else cross_scalars)(xs, ys, left, right)
        return _cross_sums(ys, xs, right, left)
    partner = _general(ys)
    if isinstance(xs, Categories):
        assert isinstance(partner, Categories | Scalars)
        return cross_category(xs, partner, left, right)
    if isinstance(partner, Scalars):
        assert isinstance(xs, Steps)
        return cross_steps(xs, partner, left, right)
    return _cross_sums(ys, xs, right, left)
