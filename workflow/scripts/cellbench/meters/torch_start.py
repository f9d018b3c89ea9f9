"""Starts torch on exactly the device that was asked for. It runs in a measuring process."""

import torch

from cellbench.meters.channel import CellFailed


def start_torch(device: str, threads: int) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise CellFailed(
            f"torch {torch.__version__} cannot use the GPU; install a build for this "
            "machine's driver, or set device: cpu"
        )
    torch.set_num_threads(threads)
