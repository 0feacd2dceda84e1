"""The pairs of columns that are linked directly."""
