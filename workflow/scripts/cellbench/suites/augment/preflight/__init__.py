"""One batch of each pair, and proof that the rows of a recipe do the same work."""
