"""The inputs that export, calibrate and check a model, and the reference's outputs."""

import math
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cellbench.suite import CellFailed, Json, describe_error
from cellbench.suites.inference.batches import (
    BATCH,
    EXAMPLE_FILE,
    EXPORT_BATCH,
    Batches,
    Layout,
    calibrating,
)
from cellbench.suites.inference.inputs import spread
from cellbench.suites.inference.readings import choose_reading, read_answers
from cellbench.suites.inference.samples import (
    PIXEL_MASK,
    PIXELS,
    TOKEN_TYPES,
    Array,
    Arrays,
    Samples,
    load_arrays,
    save_arrays,
    write_samples,
)

Predict = Callable[[Arrays], Arrays]  # the outputs by their names

# The signs and sizes that a branch on the input may test: (mean, shift, spread), as factors.
_VARIANTS = ((1, 0, 1), (-1, 0, 1), (1, 1, 1), (-1, -1, 1), (0, 0, 0.25), (1, 0, 2))
# The whole outputs of at most so many real samples are kept, to check each number.
_MOST_KEPT_SAMPLES, _MOST_KEPT_BYTES = 256, 2**28
_ANSWERS_FILE = "answers.npy"


def write_capture(
    folder: str, example: Arrays, layout: Layout, model: Json, processed: str, predict: Predict
) -> Json:
    """The first input that calibrates is also the one with which the model is exported."""
    unused: list[str] = []
    if model["inputs"] and not processed:
        example, unused = _store_arrays(folder, example, layout, model)
    samples = processed or (folder if model["inputs"] else "")
    layout = replace(layout, samples=samples, inputs=_describe(example, layout, samples))
    if samples:
        chosen = calibrating(len(real := Samples(samples)))
        batches = Batches(layout, example, layout.fixed_batch or EXPORT_BATCH, chosen)
        first, others = batches[0], (batches[at] for at in range(1, len(batches)))
    else:
        generated = _generated_batches(example, np.random.default_rng(0))
        first, others = example, (inputs for inputs, _ in _answered(generated, predict))
    try:
        reading = choose_reading(predict(first), first, model)
    except Exception as error:  # the user's own code runs here
        if isinstance(error, CellFailed) or not samples:
            raise
        raise CellFailed(
            f"it fails on the inputs in {model['inputs']}: {describe_error(error)}"
        ) from error
    for at, inputs in enumerate([first, *others]):
        save_arrays(Path(folder, f"calibration{at:04}.npz"), inputs)
    replace(layout, reading=reading).save(folder)
    return {
        "inputs": layout.inputs,
        "fixed_batch": layout.fixed_batch,
        "reading": reading,
        "notes": [f"the model takes no {name}, so that array is not used" for name in unused],
        "real": {"places": real.places, "given": real.given} if samples else None,
    }


def write_checks(folder: str, example: Arrays, captured: str, batch: int, predict: Predict) -> None:
    """The reference's outputs: for the real inputs, or for others than the one that is timed."""
    layout, exported = Layout.read(captured), load_arrays(Path(captured, "calibration0000.npz"))
    if layout.fixed_batch not in (None, batch):
        raise CellFailed(f"its inputs always have a batch of {layout.fixed_batch}")
    if layout.samples:
        batches = Batches(layout, exported, batch)
        example = _write_real_checks(folder, batches, batch, predict)
    else:
        predict(example)
        generated = _generated_batches(example, np.random.default_rng(1))
        for at, (inputs, outputs) in enumerate(_answered(generated, predict)):
            if not all(np.array_equal(array, exported[name]) for name, array in inputs.items()):
                save_arrays(Path(folder, f"inputs{at:06}.npz"), inputs)
                save_arrays(Path(folder, f"outputs{at:06}.npz"), outputs)
    save_arrays(Path(folder, EXAMPLE_FILE), example)


def _write_real_checks(folder: str, batches: Batches, batch: int, predict: Predict) -> Arrays:
    size_bytes = sum(output.nbytes for output in predict(batches[0]).values()) or 1
    most = max(1, min(math.ceil(_MOST_KEPT_SAMPLES / batch), _MOST_KEPT_BYTES // size_bytes))
    kept, answers = set(spread(len(batches), most)), []
    for at in range(len(batches)):
        outputs = predict(inputs := batches[at])
        answers.append(read_answers([*outputs.values()], inputs, batches.layout.reading, batch))
        if at in kept:
            save_arrays(Path(folder, f"outputs{at:06}.npz"), outputs)
    if all(map(len, answers)):
        np.save(Path(folder, _ANSWERS_FILE), np.concatenate(answers)[: batches.count])
    return batches[0]


def read_calibration(captured: str) -> list[Arrays]:
    return list(map(load_arrays, sorted(Path(captured).glob("calibration*.npz"))))


def read_checks(examples: str, batches: Batches) -> Iterator[tuple[Arrays, list[Array]]]:
    """Inputs, each with the reference's outputs."""
    for file in sorted(Path(examples).glob("outputs*.npz")):
        own = file.with_name(file.name.replace("outputs", "inputs"))
        inputs = load_arrays(own) if own.exists() else batches[int(file.stem[len("outputs") :])]
        yield inputs, [*load_arrays(file).values()]


def read_reference_answers(examples: str) -> Array | None:
    file = Path(examples, _ANSWERS_FILE)
    return np.load(file) if file.exists() else None


def read_real(file: str, names: list[str]) -> Arrays:
    """By the model's names for them, or else in order."""
    try:
        content = np.load(file, allow_pickle=False)
        arrays = {"arr_0": content} if isinstance(content, np.ndarray) else dict(content)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise CellFailed(f"{file} cannot be read ({error}); save it with numpy.savez") from None
    is_unnamed = [*arrays] == [f"arr_{at}" for at in range(len(arrays))]
    if (is_unnamed and len(arrays) <= len(names)) or len(arrays) == len(names) == 1:
        arrays = dict(zip(names, arrays.values(), strict=False))
    # These are what a Transformers model takes for granted.
    if TOKEN_TYPES in names and "input_ids" in arrays:
        arrays.setdefault(TOKEN_TYPES, np.zeros_like(arrays["input_ids"]))
    if PIXEL_MASK in names and np.ndim(arrays.get(PIXELS, 0)) == 4:
        arrays.setdefault(PIXEL_MASK, np.ones_like(arrays[PIXELS][:, 0], int))
    if not arrays.keys() >= {*names}:
        raise CellFailed(f"{file} holds {', '.join(arrays)}; save it with {', '.join(names)}")
    return arrays


def _store_arrays(
    folder: str, example: Arrays, layout: Layout, model: Json
) -> tuple[Arrays, list[str]]:
    """The example, with the file's values for what all samples share; and the arrays left over."""
    given = read_real(file := model["inputs"], [*example])
    arrays = {name: given.pop(name) for name in example}
    for name, array in arrays.items():
        wanted = example[name]
        if array.ndim != wanted.ndim or (array.dtype.kind == "f") != (wanted.dtype.kind == "f"):
            raise CellFailed(
                f"in {file}, {name} is {array.dtype} {list(array.shape)}; save it like the "
                f"model's {wanted.dtype} {list(wanted.shape)}, with the samples first"
            )
    own = {name: arrays.pop(name) for name, axis in layout.axes.items() if axis is not None}
    counts = set(map(len, own.values()))
    if len(counts) != 1 or min(counts) < 2:
        raise CellFailed(f"in {file}, give each input the same number of samples, at least 2")
    places = spread(min(counts), model["max_inputs"])
    samples = ({name: np.asarray(array[at]) for name, array in own.items()} for at in places)
    write_samples(folder, samples, places, min(counts), {})
    shared = {name: array.astype(example[name].dtype) for name, array in arrays.items()}
    return example | shared, [*given]


def _describe(example: Arrays, layout: Layout, folder: str) -> dict[str, Json]:
    found, samples = {}, Samples(folder) if folder else None
    for name, array in example.items():
        shape: list[int | str] = [*array.shape]
        if (axis := layout.axes[name]) is not None:
            del shape[axis]
            names = {name, PIXELS} if array.ndim == 4 and len(example) == 1 else {name}
            if samples and names.isdisjoint(samples.names):
                raise CellFailed(f"its processor makes no {name}; give the inputs as a .npz file")
            if samples:
                sizes = zip(*samples.shapes(name, range(len(samples))), strict=True)
                shape = [min(s) if min(s) == max(s) else f"{min(s)}-{max(s)}" for s in sizes]
            shape.insert(axis, layout.fixed_batch or BATCH)
        found[name] = {"type": array.dtype.name, "shape": shape}
    return found


def _generated_batches(example: Arrays, random: np.random.Generator) -> Iterator[Arrays]:
    for at in range(len(_VARIANTS)):
        yield {name: _vary(name, array, at, random) for name, array in example.items()}


def _vary(name: str, array: Array, at: int, random: np.random.Generator) -> Array:
    if "mask" in name.lower() and array.ndim == 2 and (array == 1).all():
        padded = array.copy()
        padded[:, 1 + random.integers(array.shape[1]) :] = 0
        return padded if at % 2 else array
    if array.dtype.kind != "f" or not array.size:  # values that are known to be allowed
        return np.asarray(random.choice(array.ravel(), array.shape)) if array.size else array
    mean, shift, scale = _VARIANTS[at]
    noise = shift + scale * random.standard_normal(array.shape)
    return np.asarray(mean * array.mean() + (array.std() or 1) * noise, array.dtype)


def _answered(batches: Iterable[Arrays], predict: Predict) -> Iterator[tuple[Arrays, Arrays]]:
    """A generated input may be none that the model is meant for."""
    for inputs in batches:
        try:
            outputs = predict(inputs)
        except Exception:  # the user's own code runs here
            continue
        if not any(np.isnan(output).any() for output in outputs.values()):
            yield inputs, outputs
