"""Starts torch on exactly the device that was asked for. It runs in a measuring process."""

import torch

from cellbench.worker.channel import CellFailed


def start_torch(device: str, threads: int) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise CellFailed(
            f"torch {torch.__version__} cannot use the GPU; install a build for this "
            "machine's driver, or set device: cpu"
        )
    torch.set_num_threads(threads)


def raise_if_cuda_is_spoilt() -> None:
    """After some faults every later CUDA call fails, so only a new process can try other work."""
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
