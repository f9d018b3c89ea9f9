# Each model at full size, for a few training steps on torch and jax:
#   snakemake --cores 1 --configfile benchmarks/full_size.yaml

results: results-full-size
families: [dense, cnn, transformer, lstm]
timeout_seconds: 600

dense: &one_step {data: sample, recipes: train-fp32, samples: 8, batch: 8, epochs: 1, seeds: 0}
cnn: *one_step
transformer: *one_step
lstm: *one_step
