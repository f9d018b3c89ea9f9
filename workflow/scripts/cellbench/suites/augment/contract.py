"""The `shape` gate: whether a pipeline's output is what the family promises."""

from collections.abc import Collection
from typing import NamedTuple

import torch

from cellbench.core.metrics import describe_figure
from cellbench.core.spec import Json
from cellbench.suites.augment.context import Context

# Wide enough for unclipped noise or a sharp filter, and too narrow for a second Normalize.
_PLAUSIBLE_PIXELS = (-1.0, 2.0)


class Form(NamedTuple):
    device: str
    dtype: torch.dtype
    shape: tuple[int, ...]

    @classmethod
    def of(cls, batch: torch.Tensor) -> "Form":
        return cls(batch.device.type, batch.dtype, tuple(batch.shape))

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{'×'.join(map(str, self.shape))} {dtype} on {self.device}"


def shape_gate(
    forms: Collection[Form], last: torch.Tensor, context: Context, is_users: bool
) -> Json:
    """Judges the form of every batch, and the values of the last."""
    promised = Form(
        context.device, getattr(torch, context.dtype), (context.batch, *context.sample_shape)
    )
    faults = [f"a batch is {form}, not {promised}" for form in forms if form != promised]
    axes = (0, *range(2, last.ndim))
    extremes = torch.stack([last.amin(axes), last.amax(axes)])  # NaN carries through
    if not torch.isfinite(extremes).all():
        faults.append("the output holds NaN or infinite values")
    elif is_users:
        pixels = undo_normalize(extremes, context)
        low, high = pixels.min().item(), pixels.max().item()
        if low < _PLAUSIBLE_PIXELS[0] or high > _PLAUSIBLE_PIXELS[1]:
            faults.append(
                f"float samples run from {describe_figure(low)} to {describe_figure(high)}, "
                "not from 0 to 1; "
                + (
                    "leave Normalize out, as it runs on the device"
                    if low < -0.5
                    else "divide by 255"
                )
            )
    return {"passed": not faults, "detail": "; ".join(faults) or f"{promised}, finite"}


def undo_normalize(channels_last: torch.Tensor, context: Context) -> torch.Tensor:
    """Back to the scale of 0 to 1."""
    return channels_last.cpu().float() * torch.tensor(context.std) + torch.tensor(context.mean)
