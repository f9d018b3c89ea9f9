"""`cellbench infer`."""

import argparse
import re
from pathlib import PurePath

from cellbench.suite import AddCommand, add_short_options, run_short_way
from cellbench.suites.inference.runtime_table import RUNTIMES

_OF_THE_RECIPE = ("model", "inputs", "sequence_length", "trust_remote_code", "allow_pickle")
_OF_THE_FAMILY = ("batch", "implementations", "latency", "threads")


def add_commands(add: AddCommand) -> None:
    parser = add(infer, "hf:timm/resnet18.a1_in1k --batch 1 8 --latency 20ms")
    flag = parser.add_argument
    flag("model", metavar="MODEL", help="hf:OWNER/NAME, a folder, FILE.onnx or FILE.py:FUNCTION")
    flag("--batch", nargs="+", type=int, metavar="N", help="1 unless given")
    runtimes = f"of {', '.join(RUNTIMES)}; all unless given"
    flag("--runtimes", nargs="+", dest="implementations", metavar="NAME", help=runtimes)
    flag("--latency", metavar="20ms", help="find the most throughput whose p95 fits")
    flag("--inputs", metavar="FILE.npz", help="real inputs, on which to check the answers")
    flag("--sequence-length", type=int, metavar="N", help="of generated text; 128 unless given")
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
    run_short_way("infer", {"families": ["inference"], "inference": section}, options, "gate")


def name_of(model: str) -> str:
    if model.lower().startswith("hf:"):
        name = "/".join(model[3:].split("/")[:2]).partition("@")[0]
    else:
        name = re.sub(r"(?i)(\.onnx|\.py:\w+)$", "", model)
    return re.sub(r"[^A-Za-z0-9_-]+", "_", PurePath(name).name)[:60].strip("_-") or "model"
