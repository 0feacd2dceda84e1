"""Searches for the inputs that leave the least noise in a target, on plain arrays."""
