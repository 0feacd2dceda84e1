"""The rotation that makes whitened signals least dependent, found one plane at a time."""

from abc import ABC, abstractmethod
from itertools import combinations
from math import pi
from typing import Any, ClassVar

import numpy as np

from covaria.basics import FloatArray
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map, tracked
from covaria.kernels.cpu.binning import binned_predictability
from covaria.measures.protocol import Measure, Pairs
from covaria.noise.design import Design
from covaria.noise.smoothing import muller
from covaria.tasks.modelling.fixed_point import first_rotation

MOST_SWEEPS = 12
_ANGLES = 24
_FINEST_GRID = 0.01
_SETTLED = 0.02
"""Radians. A smaller turn is made, but does not call for other planes to be searched again."""
_LEAST_PLANES = 15
_BEYOND_CHANCE, _FAR = 4.0, pi / 6
"""A turn overrules the start if it is this many standard errors, or this many radians."""


class Contrast(ABC):
    """What the search minimises. Signals are the rows of an array."""

    pairwise: ClassVar[bool] = True
    """Whether it is a sum over the pairs of signals."""

    @abstractmethod
    def in_plane(self, first: FloatArray, second: FloatArray, rest: FloatArray) -> float:
        """The part of the contrast that a turn of two signals is judged by."""

    def by_plane(self, signals: FloatArray) -> FloatArray:
        """The terms of a pairwise contrast, in the order of `combinations`."""

        def with_later(i: int) -> list[float]:
            return [self.in_plane(signals[i], later, signals[:0]) for later in signals[i + 1 :]]

        return np.concatenate(parallel_map(with_later, range(len(signals))))

    def total(self, signals: FloatArray) -> float:
        return float(self.by_plane(signals).sum())


class BinnedKernelPredictability(Contrast):
    """In both directions, and not squared: chance can take it below zero."""

    def __init__(self, bandwidth: float | None) -> None:
        self.bandwidth = bandwidth

    def in_plane(self, first: FloatArray, second: FloatArray, rest: FloatArray) -> float:
        width = max(self.bandwidth or _bandwidth(len(first), 1), _FINEST_GRID)
        return binned_predictability(first, second, width) + binned_predictability(
            second, first, width
        )


class SquaredPredictability(Contrast):
    """Equation 9 of Reyhani and Lendasse: each signal against all the others.

    A turn keeps distances within its plane, so the terms of the other signals do not change.
    """

    pairwise = False

    def __init__(self, bandwidth: float | None) -> None:
        self.bandwidth = bandwidth

    def in_plane(self, first: FloatArray, second: FloatArray, rest: FloatArray) -> float:
        return self._term(first, np.vstack([second, rest])) + self._term(
            second, np.vstack([first, rest])
        )

    def total(self, signals: FloatArray) -> float:
        return sum(self._term(signal, np.delete(signals, k, 0)) for k, signal in enumerate(signals))

    def _term(self, signal: FloatArray, others: FloatArray) -> float:
        if not len(others):
            return 0.0
        design, width = Design(others.T), self.bandwidth or _bandwidth(len(signal), len(others))
        noise = muller(design, design.gather(signal[:, None]), width, debias=False).item()
        return float(1 - noise / signal.var(ddof=1)) ** 2


class AnyMeasure(Contrast):
    def __init__(self, measure: Measure[Any]) -> None:
        self.measure = measure

    def in_plane(self, first: FloatArray, second: FloatArray, rest: FloatArray) -> float:
        measure = self.measure
        x, y = (measure.prepare(Variables(Kind.NUMBER, one[None])) for one in (first, second))
        directions = [(x, y)] if measure.symmetric else [(x, y), (y, x)]
        return sum(measure.strength(measure.score(*pair, Pairs(1))).item() for pair in directions)


def _bandwidth(n: int, dimension: int) -> float:
    """The same at every angle, or the contrast would reward an angle for its bandwidth."""
    return 0.9 * n ** (-1 / (4 + dimension))


def rotate(signals: FloatArray, contrast: Contrast) -> tuple[FloatArray, list[float], bool]:
    """The rotation, the contrast at each stage, and whether the search settled.

    The fixed-point start is the more precise near an optimum, but the optimum may be a false one.
    So each sweep scans the most dependent planes, and makes the turns that chance cannot explain.
    """
    signals = np.ascontiguousarray(signals)  # another layout would be compiled anew
    count, path = len(signals), [contrast.total(signals)]
    planes = list(combinations(range(count), 2))
    rotation, least_turn, searched = np.eye(count), np.zeros((count, count)), planes
    if contrast.pairwise:
        rotation, precision = first_rotation(signals)
        least_turn = _BEYOND_CHANCE / np.maximum(precision, _BEYOND_CHANCE / _FAR)
    signals, waiting = rotation @ signals, set(planes)
    for sweep in range(1, MOST_SWEEPS + 2):
        if contrast.pairwise:
            dependence = contrast.by_plane(signals)
            leading = np.argsort(-dependence, kind="stable")[: max(count, _LEAST_PLANES)]
            searched = [planes[at] for at in leading]
            path.append(float(dependence.sum()))
        elif sweep > 1:
            path.append(contrast.total(signals))
        settled = waiting.isdisjoint(searched)
        if settled or sweep > MOST_SWEEPS:
            break
        for plane in tracked(searched, len(searched), f"Rotating, sweep {sweep}"):
            if plane not in waiting:
                continue
            pair = list(plane)
            angle = _best_angle(signals[pair], np.delete(signals, pair, axis=0), contrast)
            if abs(angle) > least_turn[plane]:
                signals[pair] = _turn(angle) @ signals[pair]
                rotation[pair] = _turn(angle) @ rotation[pair]
                if abs(angle) > _SETTLED:
                    waiting |= {other for other in planes if set(other) & set(plane)}
            waiting.remove(plane)
    return rotation, path, settled


def _turn(angle: float) -> FloatArray:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _best_angle(pair: FloatArray, rest: FloatArray, contrast: Contrast) -> float:
    """Scan the quarter turn, after which the signals only swap, then close in on the least."""

    def at(angle: float) -> float:
        first, second = _turn(angle) @ pair
        return contrast.in_plane(first, second, rest)

    step = pi / 2 / _ANGLES
    angles = step * np.arange(-(_ANGLES // 2), _ANGLES // 2)
    values = parallel_map(at, angles.tolist(), "Scanning angles")
    least = int(np.argmin(values))
    angle, (left, middle, right) = (
        angles[least],
        np.take(values, least + np.arange(-1, 2), mode="wrap"),
    )
    for _ in range(2):
        step /= 2
        before, after = parallel_map(at, [angle - step, angle + step])
        five = [left, before, middle, after, right]
        least = 1 + int(np.argmin(five[1:4]))
        angle, (left, middle, right) = angle + (least - 2) * step, five[least - 1 : least + 2]
    curvature = left - 2 * middle + right
    return float(angle + (step * (left - right) / (2 * curvature) if curvature > 0 else 0.0))
