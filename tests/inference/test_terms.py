"""The penalised terms of a fit, against their definitions."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist

from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates, side_by_side


def covariates(n):
    z = np.random.default_rng(0).normal(size=(3, 1, n))
    columns = z[0], np.exp(2 * z[1]).round(1), 1.0 * (z[2] > 0)
    return Covariates([Variables(Kind.NUMBER, one) for one in columns], n)


@pytest.mark.parametrize("pieces", [2, 48])
def test_the_splines_are_scipys(pieces):
    for number in covariates(500).numbers:
        steps = np.linspace(number.normal[0], number.normal[-1], pieces + 1)
        knots = np.pad(np.unique(np.interp(steps, number.normal, number.standard)), 3, "edge")
        expected = BSpline.design_matrix(number.standard[number.codes], knots, 3)
        found = side_by_side([number.spline(pieces)], 500)
        np.testing.assert_allclose(found.toarray(), expected.toarray(), atol=1e-12)


def test_the_dense_terms_are_products_and_a_gaussian_kernel():
    known = covariates(6000)
    a, b, c = *(one.tamed[one.codes] for one in known.numbers), known.dummies[0][0]
    products, kernel = np.hsplit(known.terms().dense, [3])
    np.testing.assert_allclose(products, np.c_[a * b, a * c, b * c])
    points = np.c_[a, b, c]
    squares = cdist(points, points[kernel.argmax(axis=0)], "sqeuclidean")
    np.testing.assert_allclose(kernel, np.exp(-squares / points.var(axis=0).sum()), atol=1e-12)


def test_the_gram_matrix_is_that_of_what_the_base_leaves():
    fit = Adjustment(covariates(6000))
    sparse, dense = fit.terms.parts
    left = fit.residuals(np.c_[sparse.toarray(), dense].T)
    edges = np.cumsum([len(turn) for turn in fit.terms.turns])[:-1]
    turned = np.vstack(list(map(np.matmul, (t.T for t in fit.terms.turns), np.split(left, edges))))
    np.testing.assert_allclose(fit.terms.gram, turned @ turned.T, atol=1e-4)
