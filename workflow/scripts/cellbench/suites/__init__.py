"""The benchmark suites. Measuring processes import this package, so it stays empty."""
