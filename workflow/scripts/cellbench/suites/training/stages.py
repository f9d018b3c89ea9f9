"""Where a sample's or a step's time goes, from a profile. It needs only the standard library."""

import itertools
import linecache
import operator
import os
import re
import sysconfig
from collections import Counter

from cellbench.suite import PACKAGE_ROOT, Frame, Stacks

READING, DECODING, COLLATION, COPY = "reading", "decoding", "collation", "copy to the device"
WORKERS, _WITH_WORKERS = "starting and awaiting workers", "_MultiProcessingDataLoaderIter"
_FETCHER = "torch/utils/data/_utils/fetch.py"
_DECODERS = re.compile(
    r"PIL/(ImageFile|\w+ImagePlugin)\.py|torchvision/io/|/(torchcodec|imageio|simplejpeg|av|decord"
    r"|soundfile|tifffile|nibabel|pydicom|audioread|json)\b"
)
_READERS = re.compile(r"/(fsspec|h5py|lmdb|zarr|botocore|urllib3|tarfile|zipfile|pathlib|gzip)\b")
_READS = re.compile(r"\b(read(_file|_bytes|_text|into|lines?)?|open|(np|numpy|torch)\.load)\(")
_DECODES = re.compile(r"\b(im(read|decode)|decode_\w+|Image\.open)\(")
_CALLS = re.compile(r"\.(__call__|forward)$")
_CONTAINERS = re.compile(r"Compose|Sequential|(One|Some)Of|Random(Apply|Choice|Order)$|^Lambda$")
# Code that all of a library's transforms share. It hands a sample on to one transform's own hook.
_SHARED = re.compile(
    r"^(Bas\w+|Dual|ImageOnly|_RandomApply)?Transform(3D)?\.|AugmentationBase|^execute_compose$"
)
_HOOKS = re.compile(r"\.\w*(transform|apply|param)")
_ACCESS = re.compile(r"(^|\.)(__getitems?__|__iter__|__next__|<\w+(comp|expr)>)$")
_OF_A_STEP = {
    "backward": ("torch/autograd/__init__.py", ("backward", "grad")),
    "optimizer": ("torch/optim/optimizer.py", ("wrapper", "Optimizer.zero_grad")),
    "forward": ("torch/nn/modules/module.py", ("Module._call_impl",)),
}
_MOST_OF_IT, _A_PART = 0.85, 0.03
_PYTHONS_OWN = sysconfig.get_path("stdlib")


def loading_stacks(stacks: Stacks) -> Stacks:
    """Those that make a batch, each from where that starts, with its stages as its first frame."""
    has_fetcher = any(frame.file.endswith(_FETCHER) for stack in stacks for frame in stack)
    found: Counter[tuple[Frame, ...]] = Counter()
    for stack, count in stacks.items():
        starts = [
            at
            for at, frame in enumerate(stack)
            if (frame.file.endswith(_FETCHER) if has_fetcher else frame.function == "Drain.draw")
        ]
        below = stack[starts[0] :] if starts else ()
        if own := tuple(frame for frame in below if not frame.file.startswith(str(PACKAGE_ROOT))):
            has_workers = any(frame.function.startswith(_WITH_WORKERS) for frame in own)
            names = [WORKERS] if has_workers and not has_fetcher else _stages_of(own)
            found[(Frame(" > ".join(names), "", 0, 0), *own)] += count
    return dict(found)


def step_stacks(stacks: Stacks, loop: list[list[str]]) -> Stacks:
    """Those of the training thread, each with its part of the step as its first frame.

    `loop` has the files and functions that the end of a step lies in, the outermost first.
    """
    found: Counter[tuple[Frame, ...]] = Counter()
    for stack, count in stacks.items():
        places = [[os.path.realpath(f.file), f.function.rpartition(".")[2]] for f in stack]
        is_stopped = any(frame.file.endswith("training/script/session.py") for frame in stack)
        if places[0] == loop[0] and not is_stopped:
            depth = len([*itertools.takewhile(bool, map(operator.eq, places, loop))])
            found[(Frame(_part_of_step(stack, depth), "", 0, 0), *stack)] += count
    return dict(found)


def _part_of_step(stack: tuple[Frame, ...], loop_depth: int) -> str:
    for frame in stack:
        for name, (file, functions) in _OF_A_STEP.items():
            if frame.file.endswith(file) and frame.function in functions:
                return name
    called = stack[loop_depth:]
    if named := [*filter(_is_users, called), *called]:
        return named[0].function
    return f"{os.path.basename(stack[-1].file)}:{stack[-1].line}"  # noqa: PTH119


def shares(stacks: Stacks) -> dict[str, float]:
    """Of stacks as `loading_stacks` gives them. The largest first.

    A function that holds nearly all the time, in several parts, gives way to its parts.
    """
    paths: Counter[tuple[str, ...]] = Counter()
    for stack, count in stacks.items():
        paths[tuple(stack[0].function.split(" > "))] += count
    total = sum(paths.values())
    while True:
        stages = _totals(paths)
        name, count = stages.most_common(1)[0] if stages else ("", 0)
        parts = Counter({path[1:]: n for path, n in paths.items() if path[0] == name and path[1:]})
        large = [n for n in _totals(parts).values() if n >= _A_PART * total]
        if count < _MOST_OF_IT * total or len(large) < 2:
            return {name: count / total for name, count in stages.most_common()}
        paths = Counter({p: n for p, n in paths.items() if p[0] != name or not p[1:]}) + parts


def _totals(paths: Counter[tuple[str, ...]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for path, count in paths.items():
        totals[path[0]] += count
    return totals


def _stages_of(stack: tuple[Frame, ...]) -> list[str]:
    """The named functions and transforms on the way down."""
    if stack[0].file.endswith(_FETCHER) and "collate_fn" in _text(stack[0]):
        return [COLLATION]
    if plumbing := _plumbing(stack):
        return [plumbing]
    names: list[str] = []
    in_library = is_handed_on = False
    for frame in stack:
        owner = frame.function.rpartition(".")[0]
        is_call = _CALLS.search(frame.function) or (is_handed_on and _HOOKS.search(frame.function))
        if _CONTAINERS.search(owner):
            names, in_library, is_handed_on = [], False, False  # the user can name what it holds
        elif _ACCESS.search(frame.function):
            if in_library and _is_users(frame):  # a library's wrapper has led to the data set
                names, in_library = [], False
        elif _is_users(frame):
            names.append(owner if is_call else frame.function)
            is_handed_on = False
        elif in_library or frame.file.endswith(("nn/modules/module.py", _FETCHER)):
            continue
        elif _SHARED.search(frame.function):
            is_handed_on = True
        elif is_call or not is_handed_on:
            names.append(owner if is_call else frame.function)
            in_library, is_handed_on = True, False
    if len(names) > 1 and names[0] == stack[0].function:  # a generator, as __iter__ would be
        del names[0]
    accessors = [frame.function for frame in stack if "." in frame.function]
    return names or accessors[-1:] or [stack[-1].function]


def _plumbing(stack: tuple[Frame, ...]) -> str | None:
    """Native code has no frame, so the line that called it tells."""
    line = _text(stack[-1])
    libraries = [frame.file for frame in stack if not _is_users(frame)]
    if _DECODES.search(line):
        return DECODING
    if _READS.search(line) or any(map(_READERS.search, libraries)):
        return READING
    return DECODING if any(map(_DECODERS.search, libraries)) else None


def _is_users(frame: Frame) -> bool:
    is_installed = "-packages/" in frame.file or frame.file.startswith((_PYTHONS_OWN, "<"))
    return not (is_installed or frame.file.startswith(str(PACKAGE_ROOT)))


def _text(frame: Frame) -> str:
    return linecache.getline(frame.file, frame.line)
