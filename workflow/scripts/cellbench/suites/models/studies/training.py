"""A built-in engine in the quality study. It leaves the files that an external driver would."""

import json
from pathlib import Path

import numpy as np

from cellbench.core.spec import Json
from cellbench.suites.models.architecture import END, PAD, START, Array
from cellbench.suites.models.engines.interface import Engine, Setup, engine_class
from cellbench.suites.models.studies.scorer import open_tensor


def train(assignment: Json, manifest: Json, asked: Json, out: Path) -> None:
    kind, batch = assignment["kind"], assignment["batch"]
    setup = Setup(
        backend=assignment["backend"],
        kind=kind,
        model=manifest["profile"],
        mode="train",
        precision="strict" if assignment["precision"] == "fp32" else "bf16",  # no TF32
        device=assignment["device"],
        threads=assignment["threads"],
        xla_flags=assignment["env"].get("XLA_FLAGS", ""),
        seed=assignment["seed"],
        rate=assignment["rate"],
        epsilon=float(np.finfo(np.float32).eps),
    )
    engine: Engine = engine_class(setup.backend)(setup)

    def batches(part: str) -> list[tuple[Array, ...]]:
        tensors = (manifest[part][name] for name in ("x", "decoder", "y") if name in manifest[part])
        arrays = [open_tensor(Path(assignment["manifest"]), tensor) for tensor in tensors]
        if kind == "transformer":
            arrays = [array.astype(np.int32) for array in arrays]
        elif kind == "cnn":
            arrays[-1] = arrays[-1].argmax(1).astype(np.int32)
        return [tuple(a[at : at + batch] for a in arrays) for at in range(0, len(arrays[0]), batch)]

    lines, taught = ["epoch,loss"], batches("train")
    for epoch in range(1, assignment["epochs"] + 1):
        losses = [float(engine.to_host(engine.train(engine.to_device(one)))) for one in taught]
        lines.append(f"{epoch},{np.average(losses, weights=[len(one[0]) for one in taught])}")
    (out / "history.csv").write_text("\n".join(lines))
    predictions = [_predict(engine, kind, one) for one in batches("test")]
    np.concatenate(predictions).astype("<f4").tofile(out / "predictions.bin")
    facts = {**asked, "engine": setup.backend, "parameters": engine.parameters}
    (out / "driver.json").write_text(json.dumps(facts))


def _predict(engine: Engine, kind: str, batch: tuple[Array, ...]) -> Array:
    if kind == "transformer":
        return _decode_greedily(engine, batch[0])
    outputs = engine.to_host(engine.predict(engine.to_device(batch)))
    return (1 + np.tanh(outputs / 2)) / 2 if kind == "dense" else outputs  # the logistic function


def _decode_greedily(engine: Engine, source: Array) -> Array:
    """From its own outputs alone: it never sees the held-out target."""
    tokens = np.full((len(source), source.shape[1] + 1), PAD, np.int32)
    tokens[:, 0] = START
    for place in range(source.shape[1]):
        is_open = ~np.isin(tokens[:, place], (PAD, END))
        if not is_open.any():
            break
        logits = engine.predict(engine.to_device((source, tokens[:, :-1], source)))
        step = engine.to_host(logits[:, place])
        if not np.isfinite(step).all():
            return np.full(source.shape, np.nan)
        tokens[is_open, place + 1] = step.argmax(1)[is_open]
    return tokens[:, 1:]
