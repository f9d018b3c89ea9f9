"""`cellbench infer`."""

import argparse
import re
from pathlib import PurePath

from cellbench.suite import AddCommand, add_short_options, run_short_way
from cellbench.suites.inference.runtime_table import RUNTIMES

_BUDGET_SECONDS = 20  # for seeds after the third. A close second is as good a choice as the first
_OF_THE_RECIPE = (
    *("model", "inputs", "labels", "outputs", "max_inputs", "image_size", "sequence_length"),
    *("trust_remote_code", "allow_pickle"),
)
_OF_THE_FAMILY = ("batch", "implementations", "latency", "max_loss", "save", "threads")


def add_commands(add: AddCommand) -> None:
    parser = add(infer, "hf:timm/resnet18.a1_in1k --batch 1 8 --latency 20ms")
    flag = parser.add_argument
    flag("model", metavar="MODEL", help="hf:OWNER/NAME, a folder, FILE.onnx or FILE.py:FUNCTION")
    flag("--batch", nargs="+", type=int, metavar="N", help="1 unless given")
    runtimes = f"of {', '.join(RUNTIMES)}; all that run here unless given"
    flag("--runtimes", nargs="+", dest="implementations", metavar="NAME", help=runtimes)
    flag("--latency", metavar="20ms", help="find the most throughput whose p95 fits")
    flag("--inputs", metavar="PATH", help="real ones: a folder of images, a text file or FILE.npz")
    flag("--max-inputs", type=int, metavar="N", help="how many of them to use; 1000 unless given")
    flag("--labels", metavar="FILE", help="one for each input, so that the loss is of accuracy")
    flag("--max-loss", metavar="0.01", help="within which a row that changes the answers may win")
    flag("--outputs", metavar="KIND", help="classes or embeddings, where the model does not tell")
    flag("--image-size", type=int, metavar="N", help="that of the model's processor unless given")
    flag("--sequence-length", type=int, metavar="N", help="pad or cut each text to so many tokens")
    flag("--save", metavar="DIR", help="write the winner there, with a script that serves it")
    flag("--threads", type=int, metavar="N", help="the fastest physical cores unless given")
    flag("--trust-remote-code", action="store_true", help="run the code in the model's folder")
    flag("--allow-pickle", action="store_true", help="load pickled weights, which can run code")
    add_short_options(parser)


def infer(options: argparse.Namespace) -> None:
    """Say which runtime serves a model fastest, and whether it gives the same answers."""
    given = {key: v for key, v in vars(options).items() if v is not None and v is not False}
    recipe = {key: given[key] for key in _OF_THE_RECIPE if key in given}
    section = {key: given[key] for key in _OF_THE_FAMILY if key in given}
    section["recipes"] = {name_of(options.model): recipe}
    config = {"families": ["inference"], "inference": section, "budget_seconds": _BUDGET_SECONDS}
    run_short_way("infer", config, options, "gate")


def name_of(model: str) -> str:
    if model.lower().startswith("hf:"):
        name = "/".join(model[3:].split("/")[:2]).partition("@")[0]
    else:
        name = re.sub(r"(?i)(\.onnx|\.py:\w+)$", "", model)
    return re.sub(r"[^A-Za-z0-9_-]+", "_", PurePath(name).name)[:60].strip("_-") or "model"
