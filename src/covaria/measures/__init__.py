"""Measures of dependence. Pass one as `measure=`, by name or as an object with options."""

from covaria.measures.catalogue import *  # noqa: F403
