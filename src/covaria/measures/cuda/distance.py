"""Distance correlation on the GPU."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, RowArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.kernels.cpu.pairwise import BROWNIAN
from covaria.kernels.cuda.arrays import gpu
from covaria.measures.cuda.categories import GpuCategories, cross_category
from covaria.measures.cuda.scalars import GpuScalars, cross_scalars
from covaria.measures.cuda.streaming import GpuClouds, centred_sums
from covaria.measures.distance import (
    BiasCorrectedDistanceCorrelation,
    DefaultMeasure,
    DistanceCorrelation,
)
from covaria.measures.distance.forms import Form, Summable
from covaria.measures.distance.points import Points, as_points
from covaria.measures.distance.routes import centred
from covaria.measures.protocol import Pairs
from covaria.measures.shared.streaming import make_cloud


class GpuPoints(Points):
    """The host centres and scales them, in O(n) beside the O(n^2) of their sums."""

    @lazy
    def on_gpu(self) -> GpuClouds:
        return GpuClouds(self.clouds, self.n)


@dataclass(frozen=True)
class GpuDistanceCorrelation(DistanceCorrelation):
    @property
    def sorts_on_host(self) -> bool:
        return False

    def prepare(self, variables: Variables) -> Form:
        if variables.kind is Kind.CATEGORY:
            return GpuCategories(variables, self.diagonal)
        if variables.kind is Kind.NUMBER and self.exponent == 1:
            return GpuScalars(variables, self.diagonal)
        return GpuPoints.of(variables.values, self.exponent, self.diagonal)

    def order_of(self, prepared: Form) -> RowArray | None:
        is_sorted = isinstance(prepared, GpuScalars)
        return gpu().download(prepared.order).view(np.uint32) if is_sorted else None  # type: ignore[attr-defined]

    def takes_sparse(self, partner: Kind) -> bool:
        return False

    def products(self, xs: Form, ys: Form, pairs: Pairs) -> FloatArray:
        left, right = pairs.indices()
        if not (isinstance(xs, Summable) and isinstance(ys, Summable)):
            xy, xx, yy = centred_sums(_clouds(xs), _clouds(ys), left, right, self.diagonal)
            return np.array([xy, xx * yy])
        assert isinstance(xs, GpuCategories | GpuScalars)
        assert isinstance(ys, GpuCategories | GpuScalars)
        if isinstance(xs, GpuCategories):
            sums = cross_category(xs, ys, left, right)
        elif isinstance(ys, GpuCategories):
            sums = cross_category(ys, xs, right, left)
        else:
            sums = cross_scalars(xs, ys, left, right)
        return centred(sums, xs, ys, pairs)


@dataclass(frozen=True)
class GpuBiasCorrected(GpuDistanceCorrelation, BiasCorrectedDistanceCorrelation):
    pass


@dataclass(frozen=True)
class GpuDefault(GpuDistanceCorrelation, DefaultMeasure):
    pass


def _clouds(form: Form) -> GpuClouds:
    if isinstance(form, GpuPoints):
        return form.on_gpu
    if isinstance(form, GpuScalars):
        return GpuClouds(
            [make_cloud(BROWNIAN, x[:, None], 1, np.abs(x)) for x in form.by_row()], form.n
        )
    return GpuClouds(as_points(form).clouds, form.n)
