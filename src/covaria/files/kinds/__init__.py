"""Whether a column of text holds numbers, dates or labels."""
