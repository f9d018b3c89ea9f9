"""Cell, spec, record, metric, verdict and errors: data, with no I/O."""
