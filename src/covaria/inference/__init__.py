"""P-values: resampling schemes, permutation moments, tail fits and false-discovery rates."""
