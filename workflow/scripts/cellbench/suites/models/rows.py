"""The engines of a family: the built-in ones and the user's own."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from cellbench.config.implementation import Implementation, Variable
from cellbench.config.settings import OneOrMore, UserPath, expand_home
from cellbench.config.shared import Config
from cellbench.core.errors import BadInput
from cellbench.suites.models.engines.table import ENGINES
from cellbench.suites.models.external.cmake import build_target

BACKENDS = (*ENGINES, "opennn", "driver")


class DriverEntry(Implementation):
    """An external program: a `binary`, or a CMake `source` and `target`."""

    is_external = True

    binary: UserPath | None = None
    target: Annotated[str, Field(pattern=r"^[\w{][\w.+{}-]*$")] | None = None
    options: dict[Variable, str] | OneOrMore[str] = ()
    # Its other binaries or targets, for the studies.
    studies: dict[Literal["startup", "quality"], Annotated[str, Field(min_length=1)]] = Field({})

    def ignored_keys(self) -> dict[str, str]:
        built = ["source", "target", "options"] if self.binary else []
        of_python = dict.fromkeys(["python", "conda"], f"the backend {self.backend}")
        return dict.fromkeys(built, "an entry with a binary") | of_python


def check_entry(name: str, entry: DriverEntry, config: Config) -> None:
    place = config.layers.locate(("implementations", name))
    is_half_a_build = (entry.source or entry.target or entry.options) and not (
        entry.source and entry.target
    )
    if is_half_a_build or (entry.backend == "driver" and not (entry.binary or entry.source)):
        raise BadInput(f"{place}: give either a 'binary', or a CMake 'source' and 'target'.")
    if any("CMAKE_BUILD_TYPE" in option for option in entry.options):
        raise BadInput(f"{place}: the build is always Release. Remove CMAKE_BUILD_TYPE.")


def find_binary(name: str, entry: DriverEntry, kind: str, config: Config, study: str) -> Path:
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
