# All four model families, reduced so that two cores finish in minutes. See docs/models.md.

families: [dense, cnn, transformer, lstm]

dense: {data: sample, hidden: 256, samples: 65536, repeats: 20}
cnn: {data: sample, image_size: 32, classes: 16, width: 16, samples: 128, batch: 32, epochs: 3, repeats: 20}
transformer: {data: sample, width: 64, layers: 2, vocabulary: 1000, max_tokens: 30, samples: 256, repeats: 10}
lstm: {data: sample, hidden: 64, repeats: 10}
