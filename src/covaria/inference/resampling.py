"""Rearrangements of rows under which independent variables stay as likely as they were."""

from typing import TypeAlias

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.checks import check_count
from covaria.kernels import scratch
from covaria.kernels.cpu.shuffle import shuffle_runs

Rng: TypeAlias = int | np.random.Generator | None

_TIE_TOLERANCE = 1e-10
_ROUNDED_ZERO = 1e-14


def seed_of(rng: Rng) -> int:
    """One integer from which every random stream of a task derives. None asks for a fresh one."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**63))
    check_count("rng", rng, 0)
    return int(rng)


def at_least_as_extreme(resampled: FloatArray, observed: FloatArray) -> BoolArray:
    """`resampled >= observed`, row by row, where a tie that rounding has broken is still a tie.

    Rounding is judged against the row's largest score, as measures differ in scale. Signed squares
    are compared, since a root magnifies rounding near zero.
    """
    squares, bar = resampled * np.abs(resampled), observed * np.abs(observed)
    largest = np.where(np.isfinite(squares), np.abs(squares), 0.0).max(axis=-1, keepdims=True)
    return squares >= bar - _TIE_TOLERANCE * (np.abs(bar) + largest) - _ROUNDED_ZERO**2


def uniforms(seed: int, resamples: range, each: int) -> FloatArray:
    """A row of draws for each resample. All come from one stream, so any split gives the same."""
    stream = np.random.PCG64(seed).advance(resamples.start * each)  # a step for each double
    return np.random.Generator(stream).random(out=scratch.empty((len(resamples), each)))


def every_choice(resamples: range, sizes: IntArray) -> FloatArray:
    """Draws from which `shuffles` makes each permutation once: the digits of its number, in the
    factorial base."""
    choices = 1 + np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)
    numbers = np.arange(resamples.start, resamples.stop)[:, None]
    return (numbers // (np.cumprod(choices) // choices) % choices + 0.5) / choices


def shuffles(draws: FloatArray, sizes: IntArray) -> IntArray:
    """Permutations within consecutive runs of these sizes, as the place that each row moves to."""
    return shuffle_runs(draws, np.concatenate([[0], np.cumsum(sizes)]))


def circular_shifts(shifts: IntArray, sizes: IntArray) -> IntArray:
    """Likewise, with each run turned by its own column of `shifts`."""
    first, lengths = (np.cumsum(sizes) - sizes).repeat(sizes), sizes.repeat(sizes)
    return first + (np.arange(len(first)) - first + shifts.repeat(sizes, axis=1)) % lengths
