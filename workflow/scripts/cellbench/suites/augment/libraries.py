"""The built-in implementations, and what each supports."""

import ast
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.suites.augment.context import Recipe


@dataclass(frozen=True)
class Library:
    name: str  # of its file in backends/, and of its extra
    imports: tuple[str, ...]
    sample_bytes: int = 1  # of shared memory, for each value that a worker sends
    on_device: bool = False  # whether stages run on the GPU

    def why_unsupported(self, recipe: Recipe) -> str | None:
        for stage in recipe.stages:
            if stage.name not in self.table("OPERATIONS"):
                detail = self.table("UNSUPPORTED").get(stage.name)
                return f"{self.name} has no {stage.name}{f': {detail}' if detail else ''}"
            for key, allowed in self.table("ONLY_WITH").get(stage.name, {}).items():
                if stage.params[key] not in allowed:
                    choices = " or ".join(str(value).lower() for value in allowed)
                    return f"{self.name} has {stage.name} only with {key}: {choices}"
        of_any_size, of_one_size = recipe.split_for_device()
        for stage in of_any_size:
            if stage.name in self.table("SQUARE_ONLY"):
                return f"{self.name} has {stage.name} only after the crop or resize"
        for stage in of_one_size if self.on_device else ():
            if stage.name in self.table("NOT_ON_DEVICE"):
                return str(self.table("NOT_ON_DEVICE")[stage.name])
        return None

    def table(self, name: str) -> Any:
        """A constant of the backend's file. It is parsed, as the library may not be installed."""
        return _constants(self.name).get(name, {})


LIBRARIES = {
    "albumentationsx_cpu": Library(
        "albumentationsx", ("albumentations", "albucore", "cv2", "simplejpeg")
    ),
    "pillow_cpu": Library("pillow", ("PIL",)),
    "torchvision_cpu": Library("torchvision", ("torchvision",)),
    "torchvision_gpu": Library("torchvision", ("torchvision",), on_device=True),
    "kornia_cpu": Library("kornia", ("kornia", "kornia_rs"), sample_bytes=2),
    "kornia_gpu": Library("kornia", ("kornia", "kornia_rs"), on_device=True),
    "dali_cpu": Library("dali", ("nvidia.dali", "nvidia.nvimgcodec"), sample_bytes=0),
    "dali_gpu": Library(
        "dali", ("nvidia.dali", "nvidia.nvimgcodec"), sample_bytes=0, on_device=True
    ),
}
REFERENCES = ("torchvision_cpu", "pillow_cpu", "kornia_cpu")  # of the same_work gate, best first


@functools.cache
def _constants(library: str) -> dict[str, Any]:
    source = Path(__file__).with_name("backends") / f"{library}.py"
    constants: dict[str, Any] = {}
    for statement in ast.parse(source.read_bytes()).body:
        match statement:
            case ast.AnnAssign(target=ast.Name("OPERATIONS"), value=ast.Dict(keys)):
                constants["OPERATIONS"] = {ast.literal_eval(key) for key in keys if key}
            case ast.Assign([ast.Name(name)], value) if name.isupper() and name[0] != "_":
                constants[name] = ast.literal_eval(value)
    return constants
