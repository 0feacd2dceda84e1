"""From bytes to a grid of text, or to a frame where the format stores types."""
