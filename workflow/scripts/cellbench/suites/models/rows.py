"""The engines of a family: the built-in ones and the user's own."""

import os
from pathlib import Path
from typing import Any

from cellbench.core.config import Config
from cellbench.core.errors import BadInput
from cellbench.core.implementation import Implementation
from cellbench.core.settings import expand_home
from cellbench.suites.models.external.cmake import build_target

IMPORTS = {"torch": ["torch"], "torch_compiled": ["torch"], "jax": ["jax", "jaxlib"]}
BUILT_IN = (*IMPORTS, "opennn")
BACKENDS = (*BUILT_IN, "driver")


def check_entry(name: str, entry: Implementation, config: Config) -> None:
    if not entry.is_external:
        return
    place = config.layers.locate(("implementations", name))
    is_half_a_build = (entry.source or entry.target or entry.options) and not (
        entry.source and entry.target
    )
    if is_half_a_build or (entry.backend == "driver" and not (entry.binary or entry.source)):
        raise BadInput(f"{place}: give either a 'binary', or a CMake 'source' and 'target'.")
    if any("CMAKE_BUILD_TYPE" in option for option in entry.options):
        raise BadInput(f"{place}: the build is always Release. Remove CMAKE_BUILD_TYPE.")


def find_binary(name: str, entry: Implementation, kind: str, config: Config, study: str) -> Path:
    """Builds it if need be. `{family}` in a binary or a target stands for the family."""
    program: Any = "startup" if study == "deployment" else study
    if other := entry.studies.get(program):
        change = {"target": other} if entry.source else {"binary": expand_home(other)}
        return find_binary(name, entry.model_copy(update=change), kind, config, "")
    if study and entry.backend == "opennn":
        own = "quality_opennn" if study == "quality" else f"{kind}_application_opennn"
        if entry.source:
            return find_binary(name, entry.model_copy(update={"target": own}), kind, config, "")
        return find_binary(name, entry, kind, config, "").with_name(own)
    if entry.binary:
        return Path(str(entry.binary).replace("{family}", kind)).absolute()
    if entry.source and entry.target:
        options = entry.options
        words = [f"-D{k}={v}" for k, v in options.items()] if isinstance(options, dict) else options
        return build_target(
            entry.source,
            entry.target.replace("{family}", kind),
            list(words),
            config.shared.cache,
            config.shared.results.root,
            config.layers.locate(("implementations", name, "source")),
        )
    variables = (f"OPENNN_{kind.upper()}_OPENNN_BIN", "OPENNN_BIN")
    for variable in variables:
        if value := os.environ.get(variable):
            path = expand_home(value).absolute()
            if not path.is_file():
                raise BadInput(f"{name}: {variable} names {path}, which is no file. Correct it.")
            return path
    raise BadInput(f"{name} has no binary. Set {' or '.join(variables)} to its {kind} driver.")
