"""One batch of each row, and proof that the rows of a recipe do the same work."""
