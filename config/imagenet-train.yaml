# Your own question: a recipe of your own, an existing Compose, a sweep, and your model's rate.
# Its backend's path starts at the working folder, so run it from the top of the clone or project.

results: results-imagenet-train

implementations:
  my_compose: {backend: "examples/compose.py:build", recipes: [ImageNetTrain]}

rgb:
  implementations: [pillow_cpu, torchvision_cpu, kornia_cpu, my_compose]
  recipes:
    - ImageNetTrain:
        - RandomResizedCrop: {area: [0.08, 1], ratio: [0.75, 1.3333], antialias: false}
        - HorizontalFlip: {p: 0.5}
  workers: [1, 2]
  model_rate: 600  # samples/s
