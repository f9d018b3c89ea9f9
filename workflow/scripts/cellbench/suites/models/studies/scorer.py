"""The one scorer of every engine's predictions. A script, as an engine's Python may lack SacreBLEU.

python scorer.py MANIFEST PREDICTIONS
"""

import itertools
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Json = dict[str, Any]

_PAD, _END = 0, 3


class Refused(Exception):
    """The predictions cannot be scored."""


def open_tensor(manifest: Path, tensor: Json) -> Array:
    dtype = np.dtype(tensor["dtype"]).newbyteorder("<")
    return np.memmap(manifest.with_name(tensor["file"]), dtype, "r", shape=tuple(tensor["shape"]))


def score(path: Path, predictions: Path) -> Json:
    """`trivial` is the score of the best constant that the training labels suggest."""
    manifest = json.loads(path.read_bytes())
    taught, truth = (open_tensor(path, manifest[part]["y"]) for part in ("train", "test"))
    size_bytes = predictions.stat().st_size if predictions.is_file() else 0
    if size_bytes != 4 * truth.size:
        raise Refused(f"{predictions.name} has {size_bytes:,} bytes, and not {4 * truth.size:,}")
    predicted = np.fromfile(predictions, "<f4").reshape(truth.shape)
    if not np.isfinite(predicted).all():
        raise Refused(f"{predictions.name} holds NaN or infinite values")
    grade, constant = _GRADERS[manifest["model"]], taught.mean(0)
    if manifest["model"] == "transformer":
        constant = np.array([np.bincount(place.astype(int)).argmax() for place in taught.T])
    trivial = grade(np.broadcast_to(constant, truth.shape), truth, manifest["profile"])["score"]
    is_constant = bool((predicted == predicted[0]).all())
    return {
        **grade(predicted, truth, manifest["profile"]),
        "trivial": trivial,
        "is_constant": is_constant,
    }


def _accuracy(predicted: Array, truth: Array, profile: Json) -> Json:
    if predicted.min() < 0 or predicted.max() > 1:
        raise Refused("the predictions must be probabilities from 0 to 1, not logits")
    return {"score": 100 * float(np.mean((predicted >= 0.5) == (truth >= 0.5)))}


def _top1(predicted: Array, truth: Array, profile: Json) -> Json:
    return {"score": 100 * float(np.mean(predicted.argmax(1) == truth.argmax(1)))}


def _rmse(predicted: Array, truth: Array, profile: Json) -> Json:
    errors = (predicted.astype(np.float64) - truth) * profile["target_std"]
    mse, variance = float(np.mean(errors**2)), float(np.var(truth)) * profile["target_std"] ** 2
    r2 = 1 - mse / variance if variance else None
    return {"score": math.sqrt(mse), "mse": mse, "mae": float(np.abs(errors).mean()), "r2": r2}


def _bleu(predicted: Array, truth: Array, profile: Json) -> Json:
    from sacrebleu.metrics.bleu import BLEU

    if (predicted % 1).any() or predicted.min() < 0 or predicted.max() >= profile["vocabulary"]:
        raise Refused(f"the predictions must be token ids from 0 to {profile['vocabulary'] - 1}")
    rows = (
        itertools.takewhile(lambda i: i not in (_PAD, _END), row) for row in predicted.astype(int)
    )
    texts = [" ".join(profile["tokens"].get(str(i), "UNKNOWN") for i in row) for row in rows]
    bleu = BLEU(tokenize="13a", force=True)
    found = bleu.corpus_score(texts, [profile["references"]]).score
    return {"score": found, "signature": str(bleu.get_signature())}


_GRADERS = {"dense": _accuracy, "cnn": _top1, "lstm": _rmse, "transformer": _bleu}

if __name__ == "__main__":
    try:
        print(json.dumps(score(*map(Path, sys.argv[1:]))))
    except Refused as refusal:
        sys.exit(str(refusal))
