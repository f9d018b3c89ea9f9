"""The last step of every pipeline."""

import torch


class Normalize:
    """To floats, then (x - mean) / std, on the device that holds the batch.

    If it `reuses` its output, each result overwrites the last. A new tensor for every batch, as
    training needs, fragments the heap, and adds up to 200 MiB of noise to the peak.
    """

    def __init__(
        self, mean: list[float], std: list[float], device: str, dtype: str, reuses: bool = False
    ) -> None:
        self._dtype, self._reuses, self._output = getattr(torch, dtype), reuses, torch.empty(0)

        def scaled(values: list[float], full_scale: int) -> torch.Tensor:
            return torch.tensor([v * full_scale for v in values], dtype=self._dtype, device=device)

        self._by_scale = {scale: (scaled(mean, scale), scaled(std, scale)) for scale in (1, 255)}

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        mean, std = self._by_scale[255 if batch.dtype == torch.uint8 else 1]
        shape = (-1, *[1] * (batch.ndim - 2))
        if not (self._reuses and self._output.shape == batch.shape):
            self._output = torch.empty(batch.shape, dtype=self._dtype, device=batch.device)
        return self._output.copy_(batch).sub_(mean.view(shape)).div_(std.view(shape))
