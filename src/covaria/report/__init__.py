"""A result as one self-contained web page."""

from covaria.report.page import render
from covaria.report.subject import Subject

__all__ = ["Subject", "render"]
