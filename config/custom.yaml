# The two example functions; the torch module runs eager and compiled.
# See docs/against.md.

results: results-custom
families: [custom]
on_stale: retire

implementations:
  compiled: {backend: python, env: {COMPILE: "1"}, recipes: [gated_layer]}

custom:
  recipes:
    sort_words: examples/sort_words.py:build
    gated_layer: examples/gated_layer.py:build
  params: {width: 64}
  implementations: [python, compiled]
  batch: [4096]
  threads: 1
