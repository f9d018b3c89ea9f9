# Volumes on every library that has them, after make install-all. See docs/reference.md.

results: results-volume
families: [volume]

volume:
  implementations: all
  seeds: [137, 138]
