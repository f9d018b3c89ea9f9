"""The public-domain photographs inside scikit-image's wheel. docs/reference.md credits them."""

import importlib.resources

from PIL import Image

COLOUR = ("astronaut.png", "chelsea.png", "coffee.png", "hubble_deep_field.jpg", "rocket.jpg")
GRAY = ("brick.png", "camera.png", "grass.png", "gravel.png")


def open_photograph(name: str) -> Image.Image:
    # Read as a file: the functions of skimage.data would try a download if it were absent.
    with (importlib.resources.files("skimage") / "data" / name).open("rb") as file:
        return Image.open(file).convert("L" if name in GRAY else "RGB")
