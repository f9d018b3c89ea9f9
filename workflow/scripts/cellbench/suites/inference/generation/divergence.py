"""How far an engine's next-token distributions lie from the reference's, on the same text.

One distribution is in memory at a time. The reference's are in a file, as 16-bit logits.
"""

from contextlib import suppress
from typing import BinaryIO

import numpy as np

from cellbench.suite import CellFailed, Json
from cellbench.suites.inference.generation.engines.interface import Engine
from cellbench.suites.inference.samples import Array

REPLY_TOKENS, FEWEST_REPLIES = 32, 16
_LEAST_LOGIT = -1000  # below the top one


class _Ended(Exception):
    """Leaves an engine's loop."""


def log_shares(logits: Array) -> Array:
    shifted = np.maximum(logits.astype(np.float64) - logits.max(), _LEAST_LOGIT)
    found: Array = shifted - np.log(np.exp(shifted).sum())
    return found


def keep(logits: Array, file: BinaryIO) -> None:
    """From the top one down, so that the likely tokens keep the most digits."""
    file.write(np.maximum(logits - logits.max(), _LEAST_LOGIT).astype(np.float16).tobytes())


def write_reply(
    engine: Engine, prompt: list[int], count: int, seed: int, file: BinaryIO
) -> list[int]:
    """The reference draws each token by its chance. Its top ones would soon repeat themselves."""
    reply: list[int] = []
    random = np.random.default_rng(seed)

    def draw(logits: Array) -> int:
        if not np.isfinite(logits.max()):
            raise CellFailed("its logits are not finite; check its weights")
        keep(logits, file)
        reply.append(int(np.argmax(logits + random.gumbel(size=len(logits)))))
        if engine.is_end(reply[-1]):
            raise _Ended
        return reply[-1]

    with suppress(_Ended):
        engine.follow(prompt, count, draw)
    return reply


def compare(engine: Engine, passages: list[Json], vocabulary: int, file: BinaryIO) -> Json:
    """For each passage, its `sums` of divergence over its `counts` of tokens. Or else a `fault`."""
    sums, counts, same_tops = list[float](), list[int](), list[bool]()

    def read(logits: Array) -> int:
        if len(logits) != vocabulary:
            raise _Ended(f"it has {len(logits):,} tokens, and the reference {vocabulary:,}")
        if not np.isfinite(logits.max()):
            raise _Ended("its logits are not finite")
        theirs = log_shares(np.frombuffer(file.read(2 * vocabulary), np.float16))
        sums[-1] += max(0.0, float((np.exp(theirs) * (theirs - log_shares(logits))).sum()))
        counts[-1] += 1
        same_tops.append(theirs[logits.argmax()] == theirs.max())
        return int(next(reply))

    try:
        for passage in passages:
            sums.append(0.0)
            counts.append(0)
            reply = iter(passage["reply"])
            engine.follow(passage["prompt"], len(passage["reply"]), read)
            if next(reply, None) is not None:
                raise _Ended("it stopped before the end of a text")
    except _Ended as fault:
        return {"fault": str(fault)}
    return {"sums": sums, "counts": counts, "same_tops": int(sum(same_tops))}
