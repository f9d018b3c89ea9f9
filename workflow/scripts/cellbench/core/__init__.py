"""Cells, specs, records, the store and the config. Names no suite."""
