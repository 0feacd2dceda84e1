"""Centring and scaling that survive any offset and any magnitude."""

import numpy as np

from covaria.basics import FloatArray
from covaria.kernels import scratch


def unit_rows(values: FloatArray) -> FloatArray:
    """Each vector along the last axis, centred and of length 1; a constant one becomes zeros."""
    centred = np.abs(values, out=scratch.empty(values.shape))
    _, power = np.frexp(centred.max(axis=-1, keepdims=True))
    np.ldexp(values, -power, out=centred)
    # Subtracting a data value first is exact under a large offset, which a mean is not.
    centred -= centred[..., :1].copy()
    centred -= centred.mean(axis=-1, keepdims=True)
    length = np.sqrt(np.einsum("...i,...i->...", centred, centred))[..., None]
    return np.divide(centred, length, out=centred, where=length > 0)
