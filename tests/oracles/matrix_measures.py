"""Measures defined by n x n matrices, and canonical correlations. Text stands for a category."""

from math import erf

import numpy as np

from oracles import dense
from oracles.dense import distances
from oracles.rank_measures import midranks, standardised


def is_category(x):
    return x.dtype.kind == "U"


def as_points(x):
    return x.reshape(len(x), -1)


def centred(kernel, corrected):
    """With exact zeros if only rounding is left, as when all rows but one are equal."""
    a = dense.centre(kernel - corrected * np.diag(kernel.diagonal()), corrected)
    return a * (np.abs(a).max() > 1e-12)


def signed_root(square):
    return np.sign(square) * np.sqrt(abs(square))


def dcor(x, y):
    return signed_root(dense.squared_dcor(x, y, corrected=False))


def dcor_bc(x, y):
    return signed_root(dense.squared_dcor(x, y, corrected=True))


def gram(x, bandwidth=None):
    apart = distances(x)
    if is_category(x):
        return 1 - apart
    return np.exp(-0.5 * (apart / (bandwidth or np.median(apart[apart > 0]))) ** 2)


def hsic(x, y, bandwidth=None, bias_corrected=True, normalised=True):
    n, (a, b) = len(x), (centred(gram(v, bandwidth), bias_corrected) for v in (x, y))
    return dense.cosine(a, b) if normalised else (a * b).sum() / (n * (n - 3 * bias_corrected))


def cmmd(x, y, bandwidth=0.512):
    """A tied row's kernel is averaged over the ranks that its run of ties spans."""
    n, width = len(x), bandwidth * np.sqrt(2)
    grid = np.arange(1, n + 1) / n
    to_uniform = [erf(z / width) + erf((1 - z) / width) for z in grid]
    to_uniform = np.array(to_uniform) * width * np.sqrt(np.pi) / 2
    uniform = width * np.sqrt(np.pi) * erf(1 / width) - width**2 * (1 - np.exp(-1 / width**2))
    within, across = 1 - np.eye(n), np.ones(n)
    for v in (x, y):
        shares = (v[:, None] == np.sort(v)) / (v[:, None] == v).sum(axis=1)[:, None]
        within = within * (shares @ gram(grid, bandwidth) @ shares.T)
        across = across * (shares @ to_uniform)
    return within.sum() / (n * (n - 1)) - 2 * across.mean() + uniform**2


def mmd(a, b, bandwidth=None):
    k, m, n = gram(np.concatenate([a, b]), bandwidth), len(a), len(b)
    within = (k[:m, :m].sum() - m) / (m * (m - 1)) + (k[m:, m:].sum() - n) / (n * (n - 1))
    return within - 2 * k[:m, m:].mean()


def energy(a, b):
    d, m = distances(np.concatenate([a, b])), len(a)
    return 2 * d[:m, m:].mean() - d[:m, :m].mean() - d[m:, m:].mean()


def _projection(columns, cutoff):
    left, lengths, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    basis = left[:, lengths > cutoff * lengths[0]]
    return basis @ basis.T


def cca(x, y):
    spans = [_projection(standardised(as_points(v)), 1e-7) for v in (x, y)]
    return np.linalg.norm(spans[0] @ spans[1], 2)


def rdc(x, y, k=20, s=1 / 6, cutoff=1e-10, repeats=1, seed=0):
    def spans(v):
        copula = np.column_stack([midranks(column) / len(v) for column in as_points(v).T])
        padded, rng = np.column_stack([copula, np.ones(len(v))]), np.random.default_rng(seed)
        for _ in range(repeats):
            weights = rng.normal(size=(padded.shape[1], k))
            yield _projection(np.sin(s / padded.shape[1] * padded @ weights), cutoff)

    return np.median([np.linalg.norm(a @ b, 2) for a, b in zip(spans(x), spans(y), strict=True)])


def _kernel_correlations(x, y, sigma=None, kappa=None):
    n = len(x)
    kappa = kappa or (0.02 if n < 1000 else 0.002)

    def shrunk(v):
        width = sigma or np.sqrt(as_points(v).shape[1]) * (1 if n < 1000 else 0.5)
        kernel = centred(gram(standardised(v), width), corrected=False)
        return np.linalg.solve(kernel + n * kappa / 2 * np.eye(n), kernel)

    return np.linalg.svd(shrunk(x) @ shrunk(y), compute_uv=False)


def kcca(x, y, **options):
    return _kernel_correlations(x, y, **options)[0]


def kgv(x, y, **options):
    return -0.5 * np.log(1 - _kernel_correlations(x, y, **options) ** 2).sum()
