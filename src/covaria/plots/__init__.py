"""Matplotlib figures from plain arrays. They know nothing of results or files."""
