"""The built-in implementations of each family, and what each supports."""

import ast
import fnmatch
import functools
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cellbench.core.spec import Json
from cellbench.suites.augment.context import Recipe


@dataclass(frozen=True)
class Library:
    module: str  # in backends/
    imports: tuple[str, ...]
    sample_bytes: int = 1  # of shared memory, for each value that a worker sends
    on_device: bool = False  # whether stages run on the GPU
    own_extra: str = ""

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    @property
    def extra(self) -> str:
        """The name of its file in envs/, and of its extra if it has one."""
        return self.own_extra or self.name

    @property
    def is_printed(self) -> bool:
        """Whether `cellbench code` can write its loader."""
        return self.name == "dali" or bool(self.table("FORM") and not self.table("NORMALIZES"))

    @property
    def revision(self) -> int:
        return int(self.table("REVISION"))

    def why_unsupported(self, recipe: Recipe) -> str | None:
        for stage in recipe.stages:
            if stage.name not in self.table("OPERATIONS"):
                detail = self.table("UNSUPPORTED").get(stage.name)
                return f"{self.name} has no {stage.name}{f': {detail}' if detail else ''}"
            for key, allowed in self.table("ONLY_WITH").get(stage.name, {}).items():
                if {**stage.params, "p": stage.p}[key] not in allowed:
                    choices = " or ".join(str(value).lower() for value in allowed)
                    return f"{self.name} has {stage.name} only with {key}: {choices}"
        if recipe.batch_stages and not self.table("FORM"):
            return f"{self.name} cannot mix a batch"
        of_any_size, of_one_size = recipe.split_for_device()
        for stage in of_any_size:
            if stage.name in self.table("SQUARE_ONLY"):
                return f"{self.name} has {stage.name} only after the crop or resize"
        for stage in of_one_size if self.on_device else ():
            if stage.name in self.table("NOT_ON_DEVICE"):
                return str(self.table("NOT_ON_DEVICE")[stage.name])
        return None

    def remark_on(self, stages: list[Json]) -> str:
        """Where the call that matches the others' pixels is not the one that people write."""
        operations, remark = self.table("UNUSUAL_RESIZE") or ((), "")
        plain = (stage["name"] for stage in stages if not stage["params"].get("antialias"))
        return str(remark) if any(name in operations for name in plain) else ""

    def foreign_kinds(self, kinds: Collection[str]) -> list[str]:
        """The kinds of file that it leaves to another decoder."""
        tables = _constants(self.module)
        own = tables.get("DECODES", ["*"])
        own = tables.get("GPU_DECODES", own) if self.on_device else own
        if tables.get("ONE_DECODER") and len(kinds) > 1:
            own = []
        return [kind for kind in kinds if not any(fnmatch.fnmatchcase(kind, one) for one in own)]

    def table(self, name: str) -> Any:
        """A constant of the backend's file. It is parsed, as the library may not be installed."""
        return _constants(self.module).get(name, {})


_OF_RGB_ALONE = ("FORM", "DECODER", "FALLBACK", "CANNOT_READ")
_BACKENDS = Path(__file__).with_name("backends")
_AX = ("albumentations", "albucore", "cv2", "simplejpeg")
_KORNIA = ("kornia", "kornia_rs")
_DALI = ("nvidia.dali", "nvidia.nvimgcodec")

LIBRARIES = {
    "albumentationsx_cpu": Library("albumentationsx", _AX),
    "pillow_cpu": Library("pillow", ("PIL",)),
    "torchvision_cpu": Library("torchvision", ("torchvision",)),
    "torchvision_gpu": Library("torchvision", ("torchvision",), on_device=True),
    "kornia_cpu": Library("kornia", _KORNIA, sample_bytes=2),
    "kornia_gpu": Library("kornia", _KORNIA, on_device=True),
    "dali_cpu": Library("dali", _DALI, sample_bytes=0),
    "dali_gpu": Library("dali", _DALI, sample_bytes=0, on_device=True),
    "torchvision_nvjpeg": Library(
        "nvjpeg", ("torchvision", "torchcodec", "PIL"), on_device=True, own_extra="nvjpeg"
    ),
    "imagefolder": Library("imagefolder", ("torchvision", "PIL"), 4, own_extra="torchvision"),
}
MULTICHANNEL_LIBRARIES, VIDEO_LIBRARIES = (
    {  # those that have a backend in the family's folder
        name: replace(library, module=f"{folder}.{library.module}")
        for name, library in LIBRARIES.items()
        if (_BACKENDS / folder / f"{library.module}.py").is_file()
    }
    for folder in ("multichannel", "video")
)
VOLUME_LIBRARIES = {
    "albumentationsx_cpu": Library("volume.albumentationsx", _AX),
    "monai_cpu": Library("volume.monai", ("monai", "nibabel")),
    "monai_gpu": Library("volume.monai", ("monai", "nibabel"), on_device=True),
    "torchio_cpu": Library("volume.torchio", ("torchio", "SimpleITK", "scipy")),
}


@functools.cache
def _constants(module: str) -> dict[str, Any]:
    source = _BACKENDS.joinpath(*module.split(".")).with_suffix(".py")
    constants: dict[str, Any] = {}
    for statement in ast.parse(source.read_bytes()).body:
        match statement:
            case ast.AnnAssign(target=ast.Name("OPERATIONS"), value=ast.Dict(keys)):
                constants["OPERATIONS"] = {ast.literal_eval(key) for key in keys if key}
            case ast.Assign([ast.Name(name)], value) if name.isupper() and name[0] != "_":
                constants[name] = ast.literal_eval(value)
    if "EXTENDS" not in constants:
        return constants
    base = {k: v for k, v in _constants(constants["EXTENDS"]).items() if k not in _OF_RGB_ALONE}
    return {
        **base,
        **constants,
        "REVISION": base["REVISION"] + constants["REVISION"],
    }
