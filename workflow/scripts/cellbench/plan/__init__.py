"""From a config to its cells, their specs and their order."""
