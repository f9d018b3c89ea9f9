"""What a model's outputs say of each sample, and how often a lossy row says something else."""

import re
import zlib

import numpy as np

from cellbench.suite import Json
from cellbench.suites.inference.samples import Array, Arrays

CLASSES, EMBEDDINGS = "classes", "embeddings"
NEAREST = 3  # a neighbour is right if it is among so many of the reference's nearest
_EMBEDDING_NAME = re.compile("embed|hidden|pooler|feature")
_FEWEST_JUDGED = 12
_TIE = 1e-5  # of two cosines


def choose_reading(outputs: Arrays, inputs: Arrays, model: Json) -> Json:
    """By the outputs' names and shapes, unless the model's `outputs` tells. Empty if unknown."""
    names, arrays = [name.lower() for name in outputs], [*outputs.values()]
    logits = [at for at, name in enumerate(names) if name.endswith("logits")]
    first, kind = arrays[logits[0] if logits else 0], model["outputs"]
    if first.dtype.kind != "f" or first.ndim < 2 or first[:1].size < 2:
        return {}
    is_normalised = np.allclose(np.linalg.norm(first, axis=-1), 1, atol=1e-3)
    if not (kind or logits) and (_EMBEDDING_NAME.search(names[0]) or is_normalised):
        kind = EMBEDDINGS
    if kind == EMBEDDINGS:
        wanted = ["sentence_embedding", *["pooler_output"] * ("attention_mask" not in inputs)]
        at = next((names.index(name) for name in wanted if name in names), 0)
        return {"kind": kind, "outputs": [at], "takes_first": model["pools_first_token"]}
    if first.ndim > (3 if logits or kind else 2) or first.shape[-1] < 2:
        return {}
    is_single = first.ndim == 2 and not logits[1:]  # only then can it have labels
    return {"kind": CLASSES, "outputs": logits or [0], "classes": first.shape[-1] * is_single}


def read_answers(outputs: list[Array], inputs: Arrays, reading: Json, batch: int) -> Array:
    """Each sample's class or embedding. Empty where the outputs have no row for each sample."""
    own = [outputs[at] for at in reading.get("outputs", ())]
    if not own or any(len(one) != batch for one in own):
        return np.empty(0)
    mask = inputs.get("attention_mask", np.empty(0))
    is_real = mask != 0 if mask.shape == own[0].shape[:2] else np.ones(own[0].shape[:2], bool)
    if reading["kind"] == EMBEDDINGS:
        [values] = own
        if values.ndim == 3:
            is_real[:, 1:] &= not reading["takes_first"]
            values = np.where(is_real[..., None], values, 0).sum(1, dtype=np.float32)
        return np.asarray(values.reshape(batch, -1), np.float32)
    tops = [np.where(np.isfinite(one).all(-1), one.argmax(-1), -1) for one in own]
    if reading["classes"]:
        return np.asarray(tops[0])
    # With a class for each token, a sample has the same answer only if all of them are the same.
    every = np.column_stack([top * is_real if top.shape == is_real.shape else top for top in tops])
    return np.array([zlib.crc32(row.tobytes()) for row in every])


def count_loss(own: Array, theirs: Array, is_judged: Array, labels: list[int] | None) -> Json:
    """Of so many `inputs`, those on which it is `worse` and `better`. Or why that is `unknown`."""
    if (count := int(is_judged.sum())) < _FEWEST_JUDGED:
        return {"unknown": f"{count} distinct input(s) cannot tell what that costs; give more"}
    if theirs.ndim == 2:
        return _of_embeddings(own, theirs, is_judged)
    own, theirs = own[is_judged], theirs[is_judged]
    if len({*theirs.tolist()}) < 2:
        return {"unknown": "the model gives all these inputs one top class; give varied ones"}
    if labels is None:
        return {"of": "top classes", "inputs": count, "worse": int((own != theirs).sum())}
    truth = np.array(labels)[is_judged]
    was_right, is_right = theirs == truth, own == truth
    by_chance = float((theirs[:, None] == truth).mean())
    if was_right.mean() <= by_chance + 3 * np.sqrt(by_chance * (1 - by_chance) / count):
        share = f"{was_right.mean():.0%}"
        return {"unknown": f"the model itself gets {share} right, as by chance; check the labels"}
    return {
        "of": "accuracy",
        "inputs": count,
        "worse": int((was_right & ~is_right).sum()),
        "better": int((is_right & ~was_right).sum()),
        "accuracy": float(was_right.mean()),
    }


def _of_embeddings(own: Array, theirs: Array, is_judged: Array) -> Json:
    own, theirs = (np.nan_to_num(one, posinf=0, neginf=0).astype(float) for one in (own, theirs))
    own, theirs = (a / (np.linalg.norm(a, axis=1, keepdims=True) + 1e-30) for a in (own, theirs))
    near, truly_near = own @ own.T, theirs @ theirs.T
    for cosines in (near, truly_near):
        np.fill_diagonal(cosines, -np.inf)
    found = truly_near[np.arange(len(own)), near.argmax(1)]
    is_wrong = found < np.sort(truly_near)[:, -NEAREST] - _TIE
    same = (own * theirs).sum(1)[is_judged]
    return {
        "of": "nearest neighbours",
        "inputs": len(same),
        "worse": int(is_wrong[is_judged].sum()),
        "cosine": float(same.mean()),
        "cosine_error": float(same.std(ddof=1) / np.sqrt(len(same))),
    }
