# Clips on every library that has them, after make install-all. See docs/reference.md.

results: results-video
families: [video]

video:
  implementations: all
  seeds: [137, 138]
