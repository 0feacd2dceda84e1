"""Distance statistics from whole n x n matrices, in floats or in 700-digit decimals."""

from decimal import Decimal, localcontext

import numpy as np


def distances(values, exponent=1):
    values = np.asarray(values)
    if values.dtype.kind in "US":
        return (values[:, None] != values).astype(float)
    points = values.reshape(len(values), -1)
    return np.sqrt(((points[:, None] - points) ** 2).sum(axis=2)) ** exponent


def centre(a, corrected):
    n, rows = len(a), a.sum(axis=1)
    if not corrected:
        return a - rows / n - rows[:, None] / n + rows.sum() / n**2
    centred = a - rows / (n - 2) - rows[:, None] / (n - 2) + rows.sum() / ((n - 1) * (n - 2))
    np.fill_diagonal(centred, 0)
    return centred


def cosine(a, b):
    norms = (a * a).sum() * (b * b).sum()
    return (a * b).sum() / np.sqrt(norms) if norms else 0


def squared_dcor(x, y, corrected, exponent=1):
    return cosine(*(centre(distances(v, exponent), corrected) for v in (x, y)))


def precise_squared_dcor(x, y, corrected, exponent=1):
    """The exponent is a multiple of 1/2."""

    def centred(values):
        points = np.frompyfunc(Decimal, 1, 1)(values.reshape(len(values), -1).astype(object))
        return centre(np.sqrt(distances(points)) ** int(2 * exponent), corrected)

    with localcontext(prec=700):
        return float(cosine(centred(x), centred(y)))


def partial_dcor(x, y, z):
    a, b, c = (centre(distances(v), True) for v in (x, y, z))
    return cosine(*(m - (m * c).sum() / (c * c).sum() * c for m in (a, b)))


def invariants(a):
    d = np.diag(a)
    sums = [d, d**2, d**3, a**2, a**3, d[:, None] * a**2, d @ a @ d, np.trace(a @ a @ a)]
    return np.array([np.sum(terms) for terms in sums])
