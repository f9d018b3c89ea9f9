"""XLA programs from a registry, run through jax and held against baselines."""
