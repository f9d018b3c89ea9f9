"""The untimed programs that fill the cache. Each does the `task` of its assignment."""

from cellbench.suites.inference import runtimes  # noqa: F401 (for the variables that it sets)
