"""One module for each kind of benchmark. They run in a measuring process.

Each has `run`, which sets the benchmark up and hands its step to `measure`.
One whose benchmarks lie in files also has `collect(assignment, serve)`. That loads what they
share, and then calls `serve`, whose forks run them. A suite's `discover` lists them.
"""
