# The example C++ driver beside torch. See docs/models.md.

results: results-driver
families: [dense]
implementations:
  example: {backend: driver, source: examples/driver, target: dense_driver}

dense:
  data: sample
  implementations: [torch, example]
  hidden: 128
  threads: 1  # the driver has one
  batch: [64, 256, 1024]
  repeats: 20
