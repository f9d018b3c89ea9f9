# The startup, deployment and quality studies on the stand-in data, with small models for quality.
# See docs/models.md.

results: results-studies
families: [dense, cnn, transformer, lstm]

dense:
  <<: &studies
    data: sample
    recipes: [startup-fp32, startup-fp32-cold, deployment-fp32, quality-fp32]
    seeds: [0, 1]
    launches: 2
    quality_epochs: 5
  samples: 4096
  hidden: 64

cnn:
  <<: *studies
  samples: 400
  image_size: 32
  classes: 10
  width: 8
  blocks: [1, 1, 1, 1]

transformer:
  <<: *studies
  samples: 2048
  width: 64
  layers: 1
  vocabulary: 128
  max_tokens: 8
  quality_rate: 0.003

lstm:
  <<: *studies
  samples: 4096
  hidden: 32
