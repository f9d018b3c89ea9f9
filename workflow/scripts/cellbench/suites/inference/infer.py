"""`cellbench infer`."""

import argparse
import re
from pathlib import PurePath

from cellbench.suite import AddCommand, BadInput, add_short_options, run_short_way
from cellbench.suites.inference import files
from cellbench.suites.inference.generation.engine_table import ENGINES
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.settings import FOLDER, GGUF, ModelRecipe, read_source

_BUDGET_SECONDS = 20  # for seeds after the third. A close second is as good a choice as the first
_OF_A_RECIPE = ("model", "max_inputs", "trust_remote_code", "allow_pickle")
_OF_A_SECTION = ("batch", "implementations", "latency", "max_loss", "save", "threads")
# By family, the further flags of its recipes and of its section.
_OWN_FLAGS = {
    "inference": (("inputs", "labels", "outputs", "image_size", "sequence_length"), ()),
    "generation": (("gguf", "prompts"), ("prompt_tokens", "new_tokens")),
}


def add_commands(add: AddCommand) -> None:
    parser = add(infer, "hf:timm/resnet18.a1_in1k --batch 1 8 --latency 20ms")
    flag = parser.add_argument
    kinds = "hf:OWNER/NAME, a folder, FILE.onnx, FILE.gguf or FILE.py:FUNCTION"
    flag("model", nargs="?", metavar="MODEL", help=kinds)
    flag("--batch", nargs="+", type=int, metavar="N", help="1 unless given")
    runtimes = f"of {', '.join(RUNTIMES)}; or to generate text, of {', '.join(ENGINES)}"
    flag("--runtimes", nargs="+", dest="implementations", metavar="NAME", help=runtimes)
    flag("--latency", metavar="20ms", help="a limit on the p95, or on the first token")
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
    budget = f"for added seeds; {_BUDGET_SECONDS} unless given"
    flag("--budget", default=_BUDGET_SECONDS, metavar="SECONDS", help=budget)
    add_short_options(parser)
    flag = parser.add_argument_group("for a model that generates text").add_argument
    flag("--gguf", nargs="+", action="extend", metavar="FILE", help="each is a further row")
    flag("--prompt-tokens", nargs="+", type=int, metavar="N", help="128 unless given")
    flag("--new-tokens", type=int, metavar="N", help="32 unless given")
    flag("--prompts", metavar="FILE", help="one on each line, on which the quality is judged")


def infer(options: argparse.Namespace) -> None:
    """Say which runtime serves a model fastest, and whether it gives the same answers."""
    if not options.model:
        if not options.gguf:
            raise BadInput("name a model, as in: cellbench infer hf:timm/resnet18.a1_in1k")
        options.model = options.gguf.pop(0)
    given = {key: v for key, v in vars(options).items() if v is not None and v is not False}
    family = _family_of(options.model)
    for other, (of_recipe, of_section) in _OWN_FLAGS.items():
        if other != family and (keys := given.keys() & {*of_recipe, *of_section}):
            kind = "generates text" if family == "generation" else "generates no text"
            flag = _flag_of(min(keys))
            raise BadInput(f"{options.model} {kind}, so it takes no {flag}. See: infer --help")
    of_recipe, of_section = _OWN_FLAGS[family]
    recipe = {key: given[key] for key in (*_OF_A_RECIPE, *of_recipe) if key in given}
    section = {key: given[key] for key in (*_OF_A_SECTION, *of_section) if key in given}
    section["recipes"] = {(name := name_of(options.model)): recipe}
    flags = {f"{family}.{key}": _flag_of(key) for key in (*_OF_A_SECTION, *of_section)}
    flags |= {f"{family}.recipes.{name}.{key}": _flag_of(key) for key in recipe}
    flags |= {f"{family}.recipes": "MODEL", "budget_seconds": "--budget SECONDS"}
    config = {"families": [family], family: section, "budget_seconds": options.budget}
    run_short_way("infer", config, options, "gate", flags=flags)


def _flag_of(key: str) -> str:
    others = {"model": "MODEL", "implementations": "--runtimes"}
    return others.get(key) or f"--{key.replace('_', '-')}"


def _family_of(model: str) -> str:
    try:
        source, recipe = read_source(model), ModelRecipe(model=model)
    except ValueError:  # the family says why
        return "inference"
    if source.kind != FOLDER:
        return "generation" if source.kind == GGUF else "inference"
    files.need_hub(source)
    if not (config := files.find_config(source, recipe, "MODEL")):
        files.find_model(source, recipe, "MODEL")  # which says what is wrong
    return "generation" if files.generates(config) else "inference"


def name_of(model: str) -> str:
    if model.lower().startswith("hf:"):
        name = "/".join(model[3:].split("/")[:2]).partition("@")[0]
    else:
        name = re.sub(r"(?i)(\.onnx|\.gguf|\.py:\w+)$", "", model)
    return re.sub(r"[^A-Za-z0-9_-]+", "_", PurePath(name).name)[:60].strip("_-") or "model"
