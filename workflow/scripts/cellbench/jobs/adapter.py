"""All that leans on Snakemake's insides, where it offers no public way.

Any of them may move in another release. The run then goes on without a nicety, or stops with one
message where going on could give a wrong answer. So the imports are late.
"""

import argparse
import functools
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import CellbenchError


@contextmanager
def _needed(what: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        raise CellbenchError(
            f"this Snakemake does not tell {what} as earlier ones did ({error}). "
            "Update cellbench, or install the Snakemake that its constraints.txt pins."
        ) from None


@contextmanager
def _nicety() -> Iterator[None]:
    with suppress(Exception):
        yield


@dataclass(frozen=True)
class CommandLine:
    targets: list[str]  # with those of --forcerun
    until: list[str]
    config: ConfigArguments
    folder: Path
    profiles: list[str]
    is_dry_run: bool
    is_touch: bool
    is_verbose: bool
    has_hooks: bool
    is_remote: bool  # in the Snakemake that an executor starts on a node


def _parse(profiles: list[str] | None = None, words: list[str] | None = None) -> Any:
    from snakemake.cli import get_argument_parser

    return get_argument_parser(profiles=profiles).parse_known_args(words)[0]


@functools.cache
@_needed("its command line")
def command_line() -> CommandLine:
    """Parsed again: Snakemake tells a workflow its targets only after the rules have been read."""
    given = _parse()
    return CommandLine(
        targets=list(map(str, [*(given.targets or ["all"]), *(given.forcerun or ())])),
        until=list(given.until or ()),
        config=ConfigArguments(tuple(map(Path, given.configfile or ())), tuple(given.config or ())),
        folder=Path(given.directory or ".").absolute(),
        profiles=[name for name in given.profile or () if name != "none"],
        is_dry_run=given.dryrun,
        is_touch=given.touch or given.executor == "touch",
        is_verbose=given.verbose or given.printshellcmds,
        has_hooks=not given.no_hooks,
        is_remote=bool(given.target_jobs),
    )


@_needed("its executor")
def uses_cluster() -> bool:
    asked = command_line()
    local = (None, "local", "dryrun", "touch")
    return asked.is_remote or _parse(asked.profiles or None).executor not in local


@_needed("its config")
def config_arguments(workflow: Any) -> ConfigArguments:
    """With what a profile has added to the command line's."""

    def text(value: object) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        # Snakemake reads every nested scalar as text, null included.
        return json.dumps(value, ensure_ascii=False).replace('"null"', "null")

    settings, methods = workflow.config_settings, workflow.deployment_settings.deployment_method
    overrides = tuple(f"{key}={text(value)}" for key, value in settings.config.items())
    uses_conda = any(method.name == "CONDA" for method in methods)
    return ConfigArguments(tuple(settings.configfiles), overrides, uses_conda, uses_cluster())


@_needed("whether it will run its jobs")
def runs_jobs(workflow: Any) -> bool:
    """Not for a dry run, nor for a listing such as --dag. Known once the rules have been read."""
    return workflow.execution_settings is not None and not workflow.dryrun


@_nicety()
def keep_profile_resources(workflow: Any) -> None:
    """--default-resources changes the resources that it names. Snakemake would drop the rest."""
    from snakemake.resources import Resources

    # Snakemake's own parser fills in 1000 MB, and does not tell that from what was given.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--default-resources", "--default-res", nargs="*", dest="words")
    words, profiles = parser.parse_known_args()[0].words, command_line().profiles
    if words is not None and profiles:
        given = Resources.parse(words, allow_expressions=True)
        for name, resource in _parse(profiles, []).default_resources.items():
            if name not in given:
                workflow.resource_settings.default_resources[name] = resource


@_nicety()
def lift_rate_limit(workflow: Any) -> None:
    """With a limit, each job leaves a timer that wakes the scheduler every second for the rest of
    the run. After a hundred cells, that takes 5% of two cores. No flag turns it off.
    """
    workflow.scheduler.job_rate_limiter = None


@_nicety()
def hide_scheduler(*, keeps_jobs: bool) -> None:
    """Jobs report for themselves. The profile key `quiet` would silence a dry run and -p too."""
    from snakemake.logging import logger

    # Snakemake would say of each `handover` job that it goes to a foreign system.
    logger.addFilter(lambda record: record.funcName != "log_info" or hasattr(record, "event"))
    if not keeps_jobs:
        logger.addFilter(_QuietScheduler())


@_nicety()
def hide_frame() -> None:
    """It prints the profile's name before it reads it. And the jobs have said what failed."""
    from snakemake import cli
    from snakemake.logging import logger

    def print_unless_profile(*texts: object, **options: Any) -> None:
        if "workflow specific profile" not in str(texts):
            print(*texts, **options)

    cli.print = print_unless_profile
    logger.addFilter(lambda record: "At least one job did not complete" not in str(record.msg))


class _QuietScheduler(logging.Filter):
    lowest_level = logging.NOTSET

    def filter(self, record: logging.LogRecord) -> bool:
        event = getattr(record, "event", None)
        if event == "workflow_started":
            self.lowest_level = logging.WARNING
        elif event == "job_started":
            self.lowest_level = logging.ERROR
        # Making an environment takes minutes, and an executor tells the ids of its jobs.
        if record.module == "conda" or "snakemake_executor_plugin" in record.pathname:
            return event != "job_error"
        is_echo = event == "job_error" or (
            self.lowest_level == logging.ERROR
            and getattr(record, "exception", "") == "RuleException"
        )
        is_chatter = record.funcName in ("execute_workflow", "schedule")
        return record.levelno >= self.lowest_level and not (is_echo or is_chatter)
