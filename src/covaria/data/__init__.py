"""Arrays and frames, turned into typed variables and sources of column blocks."""
