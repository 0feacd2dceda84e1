"""The cheapest route to the centred product of any two forms."""

from covaria.basics import FloatArray, IntArray
from covaria.measures.distance.blas import blas_seconds, cross_by_blas, tree_seconds
from covaria.measures.distance.categories import Categories, cross_category
from covaria.measures.distance.forms import Form, Summable
from covaria.measures.distance.points import as_points, cross_points
from covaria.measures.distance.scalars import Scalars, cross_compact, cross_scalars
from covaria.measures.distance.steps import Steps, cross_steps
from covaria.measures.protocol import Pairs
from covaria.measures.shared.centring import centred_product


def centred_products(xs: Form, ys: Form, pairs: Pairs) -> tuple[FloatArray, FloatArray]:
    """For each pair of centred matrices: sum AB, and sum AA times sum BB."""
    if not (isinstance(xs, Summable) and isinstance(ys, Summable)):
        points = as_points(_general(xs)), as_points(_general(ys))
        xy, xx, yy = cross_points(*points, *pairs.indices())
        return xy.reshape(pairs.shape), (xx * yy).reshape(pairs.shape)
    if pairs.is_grid and _suits_blas(xs, ys, pairs):
        assert isinstance(xs, Scalars) and isinstance(ys, Scalars)
        products, row_products = cross_by_blas(xs, ys)
    else:
        products, row_products = _cross_sums(xs, ys, *pairs.indices()).reshape(2, *pairs.shape)
    totals = xs.total[pairs.left] * ys.total[pairs.right]
    product = centred_product(products, row_products, totals, xs.n, xs.diagonal)
    return product, xs.variance[pairs.left] * ys.variance[pairs.right]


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
