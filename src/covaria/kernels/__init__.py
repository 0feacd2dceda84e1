"""Compiled loops on plain arrays, one folder per device."""
