"""Copies the winner out of the cache, with the engine's file that was timed and a script."""

import math
from pathlib import Path

from cellbench.suite import Json, Tool
from cellbench.suites.inference import files
from cellbench.suites.inference.choice import Row
from cellbench.suites.inference.saving import filling, write_script
from cellbench.suites.inference.settings import GenerationRecipe

_HERE = Path(__file__).parent
_LEAST_CONTEXT_TOKENS = 2048
_EXAMPLE = "The days of the week are Monday, Tuesday,"


def save(
    folder: Path, row: Row, recipe: GenerationRecipe, built: Json, tool: Tool, log: Path
) -> None:
    setup, work = dict(built["setup"]), row.record.spec.work
    served = Path(setup.pop("path"))
    if served.is_file():
        own, path = files.gguf_parts(served), f"model/{served.name}"
    else:  # a converted folder is all ours, and the user's may hold more than the model
        is_given = (served / "config.json").exists()
        own = files.folder_files(served, recipe) if is_given else [*served.iterdir()]
        path = "model"
    copies = {f"model/{file.name}": file for file in own if file.parent in (served, served.parent)}
    copies["engine.py"] = _HERE / "engines" / f"{built['module']}.py"
    timed = work["recipe"]["prompt_tokens"] + work["settings"]["new_tokens"]
    room = min(max(timed, _LEAST_CONTEXT_TOKENS), built["most_tokens"] or math.inf)
    request = {**built, "task": "write_expected", "text": _EXAMPLE, "room": room}
    with filling(folder, copies) as scratch:
        fields = {"path": path, "setup": setup, "example": _EXAMPLE, "context_tokens": room}
        fields |= tool.run(request, log)
        write_script(scratch, _HERE / "serve.py.jinja", row, **fields)
    tool.run({"task": "run_saved", "saved": str(folder.absolute())}, log)
