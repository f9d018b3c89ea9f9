"""One module for each kind of benchmark. They run in a measuring process, on the standard library.

Each has `run(assignment, measure)`, which sets the benchmark up and hands its step to `measure`.
"""
