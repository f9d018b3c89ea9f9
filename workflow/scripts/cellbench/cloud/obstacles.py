"""Why a config could not work on a VM. All is found before one costs money."""

from collections.abc import Iterator
from pathlib import Path

from cellbench.config.settings import expand_home
from cellbench.core.cell import base_name
from cellbench.identity.trees import Tree, unignored_files
from cellbench.plan.obstacles import obstacles_anywhere
from cellbench.plan.request import Request
from cellbench.storage.download import is_address


def launch_obstacles(request: Request, project: Tree, cellbench: Tree) -> list[str]:
    config = request.matrix.config
    locate = config.layers.locate
    obstacles = obstacles_anywhere(request, needs_clean_tree=False)
    if not request.matrix.store.address:
        obstacles.append(
            f"{locate(('results',))}: a VM's disk does not last. "
            "Add --config results=gs://BUCKET/FOLDER."
        )
    if not config.cloud.project:
        obstacles.append(f"{locate(('cloud', 'project'))}: name your Google Cloud project here.")
    if config.shared.device == "auto":
        obstacles.append(f"{locate(('device',))}: auto would ask this machine. Set it to cuda.")
    if config.arguments.uses_conda:
        obstacles.append("the VM installs the backends with pip. Leave out --sdm conda.")
    if not project.commit and not project.objection:
        obstacles.append(f"{project.path} has no git commit to send to the VM. Commit your work.")
    obstacles += [
        f"{tree.objection}. A VM gets only the commit, so commit your work."
        for tree in (project, cellbench)
        if tree.objection
    ]
    shipped = set(unignored_files(Path(project.path)))
    shipped.update(folder for file in list(shipped) for folder in file.parents)
    obstacles += [
        f"{place}: the VM would not have {path}. Commit it to {project.path} and give a relative "
        "path; data may also be a gs:// archive."
        for place, path, is_portable in _paths(request)
        if project.commit and not (is_portable and path.resolve() in shipped)
    ]
    return list(dict.fromkeys(obstacles))


def _paths(request: Request) -> Iterator[tuple[str, Path, bool]]:
    """Those that the config names, each with its place and whether it means the same on a VM."""
    config = request.matrix.config
    yield from (("--configfile", file, True) for file in config.arguments.files)
    named: dict[tuple[str, ...], object] = {}
    for family, cells in request.by_family().items():
        base = base_name(family.name)
        named |= {(base, *keys): value for keys, value in family.named_paths().items()}
        for name in {cell.implementation for cell in cells} & config.implementations.keys():
            entry = config.implementations[name]
            named["implementations", name, "backend"] = entry.backend.rpartition(":")[0]
            for key in ("python", "source", "binary"):
                named["implementations", name, key] = getattr(entry, key, None)
    for keys, value in named.items():
        for text in map(str, filter(None, value if isinstance(value, list) else [value])):
            if not (is_address(text) or text.lower() == "sample" or "{family}" in text):
                path = expand_home(text)
                yield config.layers.locate(keys), path, not path.is_absolute()
