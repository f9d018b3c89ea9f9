"""Why a run may not start, as far as that shows with no GPU, data or backend."""

from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.identity.trees import read_trees
from cellbench.plan.pins import lock_file_problems
from cellbench.plan.request import Request


def obstacles_anywhere(request: Request, *, needs_clean_tree: bool = True) -> list[str]:
    shared = request.matrix.config.shared
    obstacles = list(request.matrix.config_problems)
    if request.needs_valid_cells:
        obstacles += dirty_trees([Path.cwd()] if needs_clean_tree else [], shared.results.root)
        obstacles += lock_file_problems(WORKFLOW_ROOT)
    return obstacles


def dirty_trees(folders: list[Path], results: Path) -> list[str]:
    objections = filter(None, (tree.objection for tree in read_trees(folders, results)))
    return [
        f"{objection}. Commit your work, or set accept: diagnostic." for objection in objections
    ]
