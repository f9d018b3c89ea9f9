"""Each family's data: the files that drivers read, and arrays for the built-in engines."""
