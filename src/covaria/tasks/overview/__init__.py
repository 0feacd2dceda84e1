"""One look at a table that you have never seen."""
