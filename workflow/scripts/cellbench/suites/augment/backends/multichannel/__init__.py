"""The backends of the `9ch` family."""
