"""A result as one self-contained web page."""

from covaria.report.page import Subject, render

__all__ = ["Subject", "render"]
