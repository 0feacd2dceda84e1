"""Figures: `kinds` says which each result has, and the other modules draw from plain arrays."""
