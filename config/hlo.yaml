# The shipped XLA programs, as a gate would run them. See docs/xla.md.

families: [hlo]
on_stale: retire

hlo:
  seeds: [1, 2, 3, 4, 5]
  threads: 1  # on shared cores, one is far steadier than several
