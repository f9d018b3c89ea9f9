"""Settings under which each model builds in moments."""

SMALL = {
    "dense": {"hidden": 8, "activation": "tanh", "samples": 16},
    "cnn": {"image_size": 32, "classes": 4, "width": 4, "blocks": [2, 1, 1, 1], "samples": 8},
    "transformer": {"width": 128, "layers": 1, "vocabulary": 30, "max_tokens": 8, "samples": 8},
    "lstm": {"hidden": 8, "past": 5, "samples": 16},
}
