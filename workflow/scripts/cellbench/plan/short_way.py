"""What the short commands share: each writes a config, and runs the workflow on it.

Snakemake then works inside the results folder, so that it leaves nothing in the user's own.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.core.errors import BadInput, CellbenchError, say
from cellbench.core.secrets import learn_from, masked
from cellbench.core.spec import Json
from cellbench.plan import lifeline
from cellbench.storage.atomic import replace_file
from cellbench.storage.lock import file_lock
from cellbench.storage.writable import why_unwritable

_FOLDER_VARIABLE = "CELLBENCH_FOLDER"
_STATUS_VARIABLE = "CELLBENCH_STATUS"  # names a file, as Snakemake ends with 1 for any failure
_PAGE_MARK = "page-is-new"
_status_files: list[Path] = []  # in a job of a short way
_HEAD = "# Written by cellbench, which replaces it in each run.\n"
_INTERRUPT_SECONDS = 3
_IGNORE_ALL = b"# Made by cellbench.\n*\n"


def add_short_options(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--results", metavar="DIR", help="by default a folder under .cellbench/")
    flag("--device", help="auto, cpu, cuda or cuda:N; auto unless given")
    flag(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any other setting, as snakemake's --config takes it",
    )


def run_short_way(
    name: str,
    config: Json,
    options: argparse.Namespace,
    target: str = "all",
    closing: Callable[[], list[str]] = list,
    flags: Mapping[str, str] | None = None,
) -> None:
    """`options` has those of `add_short_options`. It exits as the run's last job did.

    Its last lines are those of `closing`, and the path of the page. `flags` has what the user
    typed for each key of the config, such as `{"family.seeds": "--seeds"}`, so that errors name it.
    """
    # Late: every job imports this module.
    import yaml

    from cellbench.config.layers import FLAGS_VARIABLE, UNMASKED_VARIABLE, Layers
    from cellbench.config.shared import as_store

    lifeline.end_on_sigterm()
    results = results_folder(name, options.results)
    device = {"device": options.device} if options.device else {}
    config = Layers.overridden({"on_stale": "retire", **config, **device}, options.set)
    typed = {"device": "--device", **(flags or {})}
    typed |= {key: f"--set {key}" for key in _keys_in(Layers.overridden({}, options.set))}
    file, logs = results / "config.yaml", results / "logs"
    with file_lock(logs / "command.lock", "another command in this results folder"):
        if file.exists() and not file.read_bytes().startswith(_HEAD.encode()):
            raise BadInput(
                f"{file} is yours, and would be replaced. Give --results another folder."
            )
        learn_from(config := {**config, "results": str(results)})
        text, shown = (
            _HEAD + yaml.safe_dump(one, sort_keys=False)
            for one in (config, masked(config, is_marked=True))
        )
        replace_file(file, shown.encode())
        variables = {FLAGS_VARIABLE: json.dumps(typed)}
        variables |= {} if shown == text else {UNMASKED_VARIABLE: text}
        (made := logs / _PAGE_MARK).unlink(missing_ok=True)
        # The store is relative only where Snakemake cannot take the whole path.
        folder = logs if as_store(str(results)).root.is_absolute() else Path()
        with lifeline.held(logs / f"lifeline-{os.getpid()}"):
            status = _run_workflow(file, target, folder, variables)
        if made.exists():
            print(*closing(), f"Report: {results / 'report.html'}", sep="\n")
    if status:
        sys.exit(status)


def _keys_in(content: Json) -> Iterator[str]:
    """Those of its values, joined by dots."""
    for key, value in content.items():
        inner = [*_keys_in(value)] if isinstance(value, dict) else []
        yield from [f"{key}.{rest}" for rest in inner] or [key]


def results_folder(name: str, given: str | None) -> Path:
    from cellbench.config.layers import PROJECT_MARK
    from cellbench.config.settings import expand_home
    from cellbench.config.shared import as_store

    if given and "://" in given:
        raise BadInput(f"--results {given}: name a folder on this machine.")
    usual = Path(f"results-{name}") if PROJECT_MARK.is_file() else PROJECT_MARK / name
    folder = (expand_home(given) if given else usual).absolute()
    try:
        as_store(str(folder))
    except ValueError as error:
        raise BadInput(f"--results {folder}: {error}.") from None
    if why := why_unwritable(folder):
        raise BadInput(f"a run writes in its results folder, and {why}. Give --results another.")
    own = folder.parent if not given and folder.parent.name == PROJECT_MARK.name else folder
    if not (own.exists() and any(own.iterdir())):  # a folder with the user's files stays in git
        replace_file(own / ".gitignore", _IGNORE_ALL)
    return folder


def _run_workflow(config: Path, target: str, folder: Path, variables: dict[str, str]) -> int:
    status = config.parent / "logs" / "status"
    status.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", "cellbench.jobs.unframed_snakemake", target]
    command += ["-s", str(WORKFLOW_ROOT / "Snakefile"), "--cores", "1", "--profile", "none"]
    command += ["--workflow-profile", str(WORKFLOW_ROOT / "profiles" / "default")]
    env = {
        **os.environ,
        **variables,
        _FOLDER_VARIABLE: str(Path.cwd()),
        _STATUS_VARIABLE: str(status),
    }
    with subprocess.Popen([*command, "--configfile", str(config)], cwd=folder, env=env) as workflow:

        def pass_on(*_: object) -> None:
            workflow.terminate()
            raise lifeline.Terminated

        earlier = signal.signal(signal.SIGTERM, pass_on)
        try:
            has_failed = workflow.wait()
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):  # a terminal sends it the signal too
                workflow.wait(_INTERRUPT_SECONDS)
            workflow.terminate()
            workflow.wait()
            say("cellbench: stopped. The same command goes on from the cells that are stored.")
            raise
        finally:
            signal.signal(signal.SIGTERM, earlier)
    if has_failed in (0, BadInput.exit_status):  # the Snakefile's own, before any job
        return has_failed
    return int(status.read_text()) if status.exists() else CellbenchError.exit_status


def users_folder() -> Path:
    return Path(os.environ.get(_FOLDER_VARIABLE, "."))


def is_short_way() -> bool:
    return bool(_status_files)


def announce_page(page: Path) -> None:
    """A short way does that itself, as its last line."""
    if is_short_way():
        _status_files[0].with_name(_PAGE_MARK).touch()
    else:
        print(f"Report: {page}")


@contextmanager
def as_job_of_a_short_way() -> Iterator[None]:
    """Under plain Snakemake it does nothing."""
    if folder := os.environ.pop(_FOLDER_VARIABLE, ""):
        os.chdir(folder)
        os.environ["PWD"] = folder
    status = os.environ.pop(_STATUS_VARIABLE, "")
    _status_files[:] = [Path(status)] if status else []
    try:
        yield
    except SystemExit as end:
        if status and end.code:
            replace_file(Path(status), str(end.code).encode())
        raise
