"""The last step of every pipeline."""

import torch


class Normalize:
    """To float16, then (x - mean) / std, on the device that holds the batch.

    Each result overwrites the last. A new tensor for every batch would fragment the heap, and add
    up to 200 MiB of noise to the peak.
    """

    def __init__(self, mean: list[float], std: list[float], device: str) -> None:
        def scaled(values: list[float], full_scale: int) -> torch.Tensor:
            return torch.tensor(
                [v * full_scale for v in values], dtype=torch.float16, device=device
            )

        self._output = torch.empty(0)
        self._by_scale = {scale: (scaled(mean, scale), scaled(std, scale)) for scale in (1, 255)}

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        mean, std = self._by_scale[255 if batch.dtype == torch.uint8 else 1]
        shape = (-1, *[1] * (batch.ndim - 2))
        if self._output.shape != batch.shape:
            self._output = torch.empty(batch.shape, dtype=torch.float16, device=batch.device)
        return self._output.copy_(batch).sub_(mean.view(shape)).div_(std.view(shape))
