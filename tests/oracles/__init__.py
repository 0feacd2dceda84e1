"""Slow versions of each statistic, written from its definition."""
