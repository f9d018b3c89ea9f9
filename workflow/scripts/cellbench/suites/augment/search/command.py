"""`cellbench images`."""

import argparse
import os
import sys
from pathlib import Path

from cellbench.config.settings import expand_home
from cellbench.core.errors import BadInput, Unconfirmed
from cellbench.core.spec import Json
from cellbench.meters.cores import core_count
from cellbench.plan.short_way import add_short_options, results_folder, run_short_way
from cellbench.plan.suites import AddCommand
from cellbench.storage.store import Store
from cellbench.storage.writable import why_unwritable
from cellbench.suites.augment.data.listing import classes_of, list_images, refuse_splits
from cellbench.suites.augment.libraries import LIBRARIES

_MOST_FIRST_WORKERS, _MOST_NAMED = 8, 3
_FLAGS = {"rgb.data": "FOLDER", "rgb.recipes": "--recipe", "rgb.consumer": "--model"}
_FLAGS |= {"rgb.batch": "--batch", "rgb.size": "--image-size"}


def add_commands(add: AddCommand) -> None:
    parser = add(images, "~/photos --model resnet18 --code loader.py")
    flag = parser.add_argument
    flag("folder", metavar="FOLDER", help="of images or of shards, or a pattern of shards")
    flag("--recipe", nargs="+", metavar="NAME", help="an antialiased crop and a flip unless given")
    flag("--model", metavar="NAME", help="train it on each batch: torchvision's, or timm:NAME")
    flag("--code", type=expand_home, metavar="FILE", help="write the winner's loader there")
    flag("--batch", nargs="+", type=int, default=[32], metavar="N", help="32 unless given")
    flag("--image-size", default=224, metavar="N", help="224 unless given")
    add_short_options(parser)


def images(options: argparse.Namespace) -> None:
    """Find the fastest way to load your images for training, and write its code."""
    recipes, cores = options.recipe or ["CropAndFlip"], max(1, int(core_count()))
    if options.code:
        _need_new(options.code, len(recipes) * len(options.batch))
        _need_one_split(expand_home(options.folder))
    section = {
        "data": str(expand_home(options.folder).absolute()),
        "search": True,
        "implementations": [name for name, one in LIBRARIES.items() if one.is_printed],
        "recipes": recipes,
        "workers": min(cores, _MOST_FIRST_WORKERS),
        **{"batch": options.batch, "size": options.image_size},
        **({"consumer": options.model, "consumer_threads": cores} if options.model else {}),
    }
    store, has_answer = Store(results_folder("images", options.results)), []

    def closing() -> list[str]:
        from cellbench.analysis.results import load_family  # late: it loads pandas
        from cellbench.suites.augment.code.writer import write_code
        from cellbench.suites.augment.search.report import read_searches

        winners = [found.winner for found in read_searches(load_family(store, "rgb"))]
        has_answer.append(bool(winners) and all(winners))
        if not (options.code and winners and winners[0]):
            return []
        options.code.parent.mkdir(parents=True, exist_ok=True)
        with options.code.open("x", encoding="utf-8") as file:
            file.write(write_code(winners[0].records))
        source = winners[0].records[0].provenance["reading"]["source"]
        return [f"Its code is in {options.code}. {_describe_labels(source)}"]

    config = {"families": ["rgb"], "rgb": section}
    run_short_way("images", config, options, closing=closing, flags=_FLAGS)
    if not any(has_answer):
        sys.exit(Unconfirmed.exit_status)  # its answer has said why


def _describe_labels(source: Json) -> str:
    if "folder" not in source:
        if label := source["label"]:
            return f"Its labels are the shards' {label}."
        return "The shards have no whole number as a label, so every label is -1."
    choice = (source.get(key, ()) for key in ("endings", "include", "exclude"))
    try:
        paths = [path for path, _ in list_images(source["folder"], *choice)]
    except ValueError as error:
        return f"Before it runs, change its DATA: {error}."
    classes = sorted(set(classes_of(paths).values()))
    named = ", ".join(classes[:_MOST_NAMED]) + ", …" * (len(classes) > _MOST_NAMED)
    return f"It reads {len(paths):,} files in {len(classes):,} class(es): {named}"


def _need_one_split(folder: Path) -> None:
    try:
        refuse_splits(str(folder), (one.name for one in folder.glob("*/")))
    except ValueError as error:
        raise BadInput(f"--code: {error}.") from None


def _need_new(file: Path, search_count: int) -> None:
    if search_count > 1:
        raise BadInput("--code holds one recipe and one batch size. Name only one of each.")
    if os.path.lexists(file):
        raise BadInput(f"--code {file}: it exists, and nothing is overwritten. Name a new file.")
    if why := why_unwritable(file.absolute().parent):
        raise BadInput(f"--code {file}: {why}. Name another.")
