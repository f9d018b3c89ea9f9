"""Turns images or lines of text into a model's inputs, with that model's own processor."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellbench.suite import CellFailed, Json, Reporter
from cellbench.suites.inference.inputs import are_images, list_images, read_lines, spread
from cellbench.suites.inference.samples import PIXELS, Arrays, write_samples

_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_GIVE_ARRAYS = "give the inputs as a .npz file"


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    model, padding = assignment["model"], dict[str, int]()
    if not (folder := model["processor"]):
        raise CellFailed(f"it has no processor for images or text; {_GIVE_ARRAYS}")
    if are_images(path := Path(model["inputs"])):
        items, process = list_images(path), _of_files(path, image_processor(model))
    else:
        items, (process, padding) = read_lines(path), _tokenizer(Path(folder), model)
    if len(items) < 2:
        raise CellFailed(f"{path} holds {len(items)} input(s); give at least 2")
    places = spread(len(items), model["max_inputs"])
    samples = (process(items[at]) for at in places)
    write_samples(assignment["folder"], samples, places, len(items), padding)
    return {}


def image_processor(model: Json) -> Callable[[Any], Arrays]:
    folder, side = Path(model["processor"]), model["image_size"]
    if settings := _read(folder / "config.json").get("pretrained_cfg"):
        from timm import data  # late: each model needs only its own library

        asked = {"input_size": (settings["input_size"][0], side, side)} if side else {}
        transform = data.create_transform(**data.resolve_data_config(asked, settings))
        mode = "L" if settings["input_size"][0] == 1 else "RGB"
        return lambda image: {PIXELS: transform(image.convert(mode)).numpy()}
    if not (folder / "preprocessor_config.json").is_file():
        raise CellFailed(
            f"it has no preprocessor_config.json, and so no way to read images; {_GIVE_ARRAYS}"
        )
    import transformers

    own = transformers.AutoImageProcessor.from_pretrained(folder, **_trust(model))
    options = _resized(own, side) if side else {}
    return lambda image: {
        name: np.asarray(values[0]) for name, values in own(image.convert("RGB"), **options).items()
    }


def usual_image_shapes(model: Json) -> dict[str, Sequence[int]]:
    """What its processor makes of a photograph."""
    from PIL import Image

    made = image_processor(model)(Image.new("RGB", (640, 480)))
    return {name: array.shape for name, array in made.items()}


def _resized(processor: Any, side: int) -> Json:
    square, edge = {"height": side, "width": side}, processor.size.get("shortest_edge")
    if not edge or processor.size.get("longest_edge"):
        return {"size": square, "crop_size": square}
    cropped = processor.crop_size["height"] if getattr(processor, "do_center_crop", False) else edge
    return {"size": {"shortest_edge": round(edge * side / cropped)}, "crop_size": square}


def _of_files(folder: Path, process: Callable[[Any], Arrays]) -> Callable[[str], Arrays]:
    from PIL import Image, ImageOps

    def read(name: str) -> Arrays:
        try:
            with Image.open(folder / name) as image:
                return process(ImageOps.exif_transpose(image))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise CellFailed(f"{folder / name} cannot be read ({error}); take it out") from None

    return read


def _tokenizer(folder: Path, model: Json) -> tuple[Callable[[str], Arrays], dict[str, int]]:
    """Without its files, Transformers would make one that knows no word."""
    if not any(file for pattern in _VOCABULARIES for file in folder.glob(pattern)):
        raise CellFailed(f"it has no tokenizer, and so no way to read text; {_GIVE_ARRAYS}")
    import transformers

    own = transformers.AutoTokenizer.from_pretrained(folder, **_trust(model))
    limits = (
        own.model_max_length,
        _read(folder / "config.json").get("max_position_embeddings"),
        _read(folder / "sentence_bert_config.json").get("max_seq_length"),
    )
    options = {
        "truncation": True,
        "max_length": model["sequence_length"] or min(*filter(None, limits), 2**31),
        "padding": "max_length" if model["sequence_length"] else False,
        "return_token_type_ids": True,
    }

    def encode(text: str) -> Arrays:
        encoded = own(*text.split("\t", 1), **options)  # a tab parts the two texts of a pair
        return {name: np.array(values) for name, values in encoded.items()}

    return encode, {"input_ids": own.pad_token_id or 0}


def _trust(model: Json) -> Json:
    return {"trust_remote_code": model["trust_remote_code"], "local_files_only": True}


def _read(file: Path) -> Json:
    return json.loads(file.read_bytes()) if file.is_file() else {}
