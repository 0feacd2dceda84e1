"""HSIC on the GPU: every pair of rows is streamed, for scalars too."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.variables import Variables
from covaria.kernels.cpu.pairwise import GAUSSIAN, Cloud
from covaria.measures.cuda.streaming import GpuClouds, centred_sums
from covaria.measures.hsic import HSIC, Kernels
from covaria.measures.protocol import Pairs
from covaria.measures.shared.banded import Band, BandedGrams
from covaria.measures.shared.features import Features
from covaria.measures.shared.quadratic import Grams
from covaria.measures.shared.streaming import make_cloud, permute_cloud


class GpuGrams(BandedGrams):
    """Products come from the clouds. Features and bands, on the host, serve p-values alone."""

    def __init__(
        self,
        clouds: list[Cloud],
        features: Features,
        bands: dict[int, Band],
        n: int,
        diagonal: float,
    ) -> None:
        super().__init__(features, bands, len(clouds), n, diagonal)
        self.clouds = clouds

    def permuted(self, permutations: IntArray) -> "GpuGrams":
        clouds = [permute_cloud(self.clouds[0], move) for move in permutations]
        return GpuGrams(clouds, Features([]), {}, self.n, self.diagonal)

    @lazy
    def on_gpu(self) -> GpuClouds:
        return GpuClouds(self.clouds, self.n)

    @lazy
    def variance(self) -> FloatArray:
        each = np.arange(self.count)
        return centred_sums(self.on_gpu, self.on_gpu, each, each, self.diagonal)[1]

    def products(self, others: Grams, pairs: Pairs) -> FloatArray:
        assert isinstance(others, GpuGrams)
        left, right = pairs.indices()
        xy, xx, yy = centred_sums(self.on_gpu, others.on_gpu, left, right, self.diagonal)
        for grams, which, found in [(self, left, xx), (others, right, yy)]:
            grams.__dict__["variance"] = np.empty(grams.count)  # it came free with this pass
            grams.variance[which] = found
        return xy.reshape(pairs.shape)


@dataclass(frozen=True, kw_only=True)
class GpuHSIC(HSIC):
    def prepare(self, variables: Variables) -> Kernels:
        on_host = super().prepare(variables)
        clouds, grams = [_cloud(points.T * 0.5**0.5) for points in on_host.points], on_host.grams
        return Kernels(
            on_host.points, GpuGrams(clouds, grams.features, grams.bands, grams.n, grams.diagonal)
        )


def _cloud(points: FloatArray) -> Cloud:
    return make_cloud(GAUSSIAN, points, weights=-np.expm1(-(points * points).sum(axis=1)))
