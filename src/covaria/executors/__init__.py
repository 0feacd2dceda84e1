"""Executors map functions over blocks of work and report progress. They know no statistics."""
