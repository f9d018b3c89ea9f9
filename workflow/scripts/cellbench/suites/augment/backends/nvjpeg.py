"""torchvision, with JPEGs decoded on the GPU by TorchCodec. Its workers only read the files."""

from collections.abc import Iterator
from pathlib import Path

import torch
import torchcodec.decoders
from torch.utils.data import DataLoader, Dataset

from cellbench.suites.augment.backends import torchvision
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.decoders.forms import image_to_tensor
from cellbench.suites.augment.decoders.pillow import decode_pillow
from cellbench.suites.augment.decoders.torchcodec import without_exif
from cellbench.suites.augment.loader_settings import torch_settings
from cellbench.suites.augment.normalize import Normalize

EXTENDS = "torchvision"
REVISION = 1
DECODES = ("JPEG RGB", "JPEG L")


class Contents(Dataset[torch.Tensor]):
    """A JPEG's bytes, or another file's pixels."""

    def __init__(self, files: list[ImageFile]) -> None:
        self._files = files

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> torch.Tensor:
        if (file := self._files[index]).kind not in DECODES:
            pixels: torch.Tensor = image_to_tensor(decode_pillow(file.path))
            return pixels
        content = without_exif(Path(file.path).read_bytes())
        return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def _packed(items: list[torch.Tensor]) -> tuple[torch.Tensor, list[torch.Size]]:
    """A worker sends each tensor through a file of its own, so a batch is one."""
    return torch.cat([item.flatten() for item in items]), [item.shape for item in items]


def build_batches(context: Context, files: list[ImageFile], _: bool) -> Iterator[torch.Tensor]:
    of_any_size, of_one_size = context.recipe.split_for_device()
    to_one_size = torchvision.compose(of_any_size, context)
    rest = torchvision.build_batch(of_one_size, context) if of_one_size else lambda batch: batch
    normalize = Normalize(context.mean, context.std, context.device, context.dtype)
    for content, shapes in DataLoader(
        Contents(files), collate_fn=_packed, **torch_settings(context)
    ):
        parts = content.split([torch.Size(shape).numel() for shape in shapes])
        items = [part.view(*shape) for part, shape in zip(parts, shapes, strict=True)]
        encoded = [item for item in items if item.ndim == 1]
        decoded = iter(encoded and torchcodec.decoders.decode_jpeg(encoded, device=context.device))
        images = (next(decoded) if item.ndim == 1 else item.to(context.device) for item in items)
        yield normalize(rest(torch.stack([to_one_size(image) for image in images])))
