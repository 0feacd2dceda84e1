"""Which measures have a path for a GPU."""

from dataclasses import fields
from importlib import import_module
from typing import Any, TypeVar

from covaria.basics import InputError
from covaria.kernels.cuda.arrays import gpu
from covaria.measures.distance import (
    BiasCorrectedDistanceCorrelation,
    DefaultMeasure,
    DistanceCorrelation,
)
from covaria.measures.hsic import HSIC
from covaria.measures.protocol import Measure
from covaria.messages import Option

Chosen = TypeVar("Chosen", bound=Measure[Any])

# By name, as their modules import numba-cuda. A subclass may score otherwise, so it has no path.
GPU_FORMS: dict[type[Measure[Any]], tuple[str, str]] = {
    DistanceCorrelation: ("distance", "GpuDistanceCorrelation"),
    BiasCorrectedDistanceCorrelation: ("distance", "GpuBiasCorrected"),
    DefaultMeasure: ("distance", "GpuDefault"),
    HSIC: ("hsic", "GpuHSIC"),
}


def for_gpu(measure: Chosen) -> Chosen:
    """The same measure, with the same options, on the GPU."""
    if type(measure) not in GPU_FORMS:
        names = ", ".join(dict.fromkeys(one.name for one in GPU_FORMS))
        raise InputError(
            f"{measure.name} has no GPU path; use ", Option("device", "cpu"), f", or one of {names}"
        )
    gpu()  # says what is missing, before an import can fail on it
    module, name = GPU_FORMS[type(measure)]
    form = getattr(import_module(f"covaria.measures.cuda.{module}"), name)
    return form(**{field.name: getattr(measure, field.name) for field in fields(measure)})
