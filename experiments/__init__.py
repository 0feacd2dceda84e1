"""The experiments of Huo's talk, and a study of power. Run: `python -m experiments.NAME`."""
