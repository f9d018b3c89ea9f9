# Multi-band images on every library that has them, after make install-all. See docs/reference.md.

results: results-9ch
families: [9ch]

9ch:
  implementations: all
  seeds: [137, 138]
