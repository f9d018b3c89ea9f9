"""One file for each engine. None imports cellbench, since a saved model gets a copy of its own."""

from cellbench.suites.inference import runtimes  # noqa: F401 (for the variables that it sets)
