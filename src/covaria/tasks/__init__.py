"""Tasks: each cuts its work into blocks, runs a measure over them and returns a result."""
