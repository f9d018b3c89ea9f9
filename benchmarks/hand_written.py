"""Plain loops, written as each library advises, to hold cellbench's cells against."""

import gc
import importlib.util
import itertools
from pathlib import Path

MEAN, STD, SIZE = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], 224


def dense(context):
    import torch
    from torch import nn

    torch.set_flush_denormal(True)
    model = nn.Sequential(
        *(nn.Linear(28, 256), nn.ReLU(inplace=True), nn.Linear(256, 256), nn.ReLU(inplace=True)),
        nn.Linear(256, 1),
    )
    optimiser, loss = torch.optim.Adam(model.parameters(), fused=True), nn.BCEWithLogitsLoss()
    batches = [(torch.randn(256, 28), torch.randint(2, (256, 1)).float()) for _ in range(64)]
    endless = itertools.cycle(batches)

    def step():
        inputs, labels = next(endless)
        optimiser.zero_grad()
        loss(model(inputs), labels).backward()
        optimiser.step()

    return step


def recurrent_scan(context):
    import jax

    file = Path(__file__).parents[1] / "examples" / "export_xla.py"
    spec = importlib.util.spec_from_file_location("export_xla", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    function, shapes = module.PROGRAMS["recurrent_scan"]
    arguments = [jax.random.uniform(jax.random.key(0), shape) for shape in shapes]
    return lambda: function(*arguments).block_until_ready()


def pillow_cpu():
    import numpy as np
    import torch
    from PIL import Image

    def load(path):
        image = Image.open(path).convert("RGB").resize((SIZE, SIZE), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(image)).permute(2, 0, 1)

    return load


def torchvision_cpu():
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    resize = v2.Resize((SIZE, SIZE), antialias=False)
    return lambda path: resize(decode_image(path, mode="RGB"))


def kornia_cpu():
    import kornia
    import kornia_rs
    import torch

    resize = kornia.augmentation.Resize((SIZE, SIZE), align_corners=False)

    @torch.inference_mode()
    def load(path):
        image = kornia_rs.io.decode_image_jpegturbo(Path(path).read_bytes(), "rgb")
        return resize(torch.from_numpy(image).permute(2, 0, 1).float().div_(255))[0].half()

    return load


def albumentationsx_cpu():
    import albumentations as ax
    import cv2
    import simplejpeg
    import torch

    cv2.setNumThreads(0)
    resize = ax.Compose([ax.Resize(SIZE, SIZE)], telemetry=False)

    def load(path):
        image = simplejpeg.decode_jpeg(Path(path).read_bytes(), colorspace="RGB")
        return torch.from_numpy(resize(image=image)["image"]).permute(2, 0, 1)

    return load


def image_batches(library, paths, batch, workers):
    import torch

    if library == "dali_cpu":
        return dali_batches(paths, batch, workers)
    load = globals()[library]()

    class Images(torch.utils.data.Dataset):
        def __len__(self):
            return len(paths)

        def __getitem__(self, index):
            return load(paths[index])

    scale = 1 if library == "kornia_cpu" else 255
    mean, std = (scale * torch.tensor(v).half().view(3, 1, 1) for v in (MEAN, STD))
    loader = torch.utils.data.DataLoader(Images(), batch, num_workers=workers)
    output = torch.empty(batch, 3, SIZE, SIZE, dtype=torch.float16)
    gc.freeze()  # as Python's manual advises before a fork
    return (output.copy_(images).sub_(mean).div_(std) for images in loader)


def dali_batches(paths, batch, workers):
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.plugin.pytorch import DALIGenericIterator

    @pipeline_def(batch_size=batch, num_threads=workers, device_id=None)
    def pipeline():
        images = fn.decoders.image(fn.readers.file(files=paths)[0])
        images = fn.resize(images, size=(SIZE, SIZE), antialias=False)
        mean, std = ([255 * value for value in values] for values in (MEAN, STD))
        return fn.crop_mirror_normalize(images, dtype=types.FLOAT16, mean=mean, std=std)

    return iter(DALIGenericIterator(pipeline(), ["images"]))
