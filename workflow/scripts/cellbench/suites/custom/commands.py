"""`cellbench against` and `cellbench bisect`."""

import argparse
import re
from pathlib import Path

from cellbench.config.settings import expand_home
from cellbench.core.errors import say
from cellbench.core.spec import Json
from cellbench.plan.short_way import add_short_options, results_folder, run_short_way
from cellbench.plan.suites import AddCommand
from cellbench.report.printable import printable
from cellbench.suites.custom.commits.repository import WORKING_TREE, Repository

_BUDGET_SECONDS = 900
# Processes differ by more than a longer cell would remove, so the time goes to more seeds.
_SHORT_CELLS = {"warmup_seconds": 0.015, "warmup_steps": 1, "steps": 2}
_FLAGS = {
    "implementations.before": "BASE",
    "implementations.after": "HEAD",
    "custom.suites": "--bench",
    "custom.recipes": "--bench or --command",
    "custom.select": "-k",
    "custom.requirements": "--with",
    "custom.python": "--python",
    "custom.groups": "--group",
    "compare.tolerance": "--tolerance",
    "compare.accepted": "--accept",
    "compare.budget_seconds": "--budget SECONDS",
    "history": "--history",
}


def add_commands(add: AddCommand) -> None:
    for run, example in ((against, "main"), (bisect, "v1.4 HEAD")):
        parser = add(run, example)
        flag = parser.add_argument
        flag("before", metavar="BASE", help="a branch, tag or commit")
        flag("after", metavar="HEAD", nargs="?", help="by default the working tree")
        flag(
            "--bench",
            nargs="+",
            action="extend",
            default=[],
            metavar="PATH",
            help="files or folders of pytest's, asv's or pyperf's benchmarks, or FILE.py:FUNCTION",
        )
        flag("-k", dest="select", metavar="EXPR", help="only those whose names match, as in pytest")
        flag("--command", action="append", default=[], help="a command to time")
        flag("--tolerance", default="0.05", help="0.05 unless given")
        flag(
            "--same-output", action="store_true", help="fail if the two sides give different values"
        )
        flag(
            "--with",
            dest="needs",
            action="append",
            default=[],
            metavar="REQUIREMENT",
            help="a library that the benchmarks need",
        )
        flag(
            "--python", metavar="VERSION", help="or a path; by default one that the project allows"
        )
        several: Json = {"nargs": "+", "action": "extend", "metavar": "NAME"}
        flag(
            "--group",
            **several,
            default=[],
            help="the dependency groups, extras or requirements files that the benchmarks need",
        )
        if run is against:
            flag("--accept", **several, default=[], help="benchmarks that may be slower")
            flag("--history", metavar="FILE", help="add the run to this history")
        else:
            flag("--faster", action="store_true", help="find a speed-up")
        flag(
            "--budget",
            default=_BUDGET_SECONDS,
            metavar="SECONDS",
            help=f"for added seeds; {_BUDGET_SECONDS} unless given",
        )
        add_short_options(parser)


def against(options: argparse.Namespace) -> None:
    """Say whether your code is slower than a commit's, on the benchmarks that you have."""
    config = _config(options)
    config["compare"][0]["accepted"] = options.accept
    if options.history:
        from cellbench.analysis.history import lock_of, read_history  # late: it brings pandas

        read_history(file := expand_home(options.history).absolute())
        repository, is_working = (
            Repository.around(Path.cwd()),
            options.after in (None, WORKING_TREE),
        )
        label = repository.resolve("HEAD" if is_working else options.after)[:12]
        own = [file, lock_of(file), Path(options.results or file).absolute()]
        label += "+changes" if is_working and repository.is_dirty(own) else ""
        config |= {"history": str(file), "history_label": label}
    run_short_way("against", config, options, "gate", flags=_FLAGS)


def bisect(options: argparse.Namespace) -> None:
    """Find the commit that made a benchmark slower, or faster."""
    config = _config(options)
    config["custom"]["bisect"] = "faster" if options.faster else True
    file = results_folder("bisect", options.results) / "bisect.json"
    file.unlink(missing_ok=True)  # an earlier answer must not outlive a run that stops early

    def closing() -> list[str]:
        return [f"Commits: {file}"] * file.exists()

    run_short_way("bisect", config, options, "gate", closing, _FLAGS)


def _sides(repository: Repository, before: str, after: str | None) -> dict[str, str]:
    """What a branch has gained since HEAD left it is no part of the user's change."""
    if after or before == WORKING_TREE:
        return {"before": before, "after": after or WORKING_TREE}
    if (base := repository.fork_point(before)) != repository.resolve(before):
        subject = printable(repository.subject(base))
        say(f"The baseline is {base[:12]} ({subject}), where HEAD left {before}.")
        before = base
    return {"before": before, "after": WORKING_TREE}


def _config(options: argparse.Namespace) -> Json:
    repository = Repository.around(Path.cwd())
    functions = [text for text in options.bench if re.search(r"\.py:\w+$", text)]
    suites = [text for text in options.bench if text not in functions]
    recipes: Json = {}
    for text in functions:
        file, _, function = text.rpartition(":")
        recipes[re.sub(r"[^\w.]", "_", f"{Path(file).stem}.{function}", flags=re.ASCII)] = text
    for number, command in enumerate(options.command, 1):
        recipes["command" if len(options.command) == 1 else f"command{number}"] = {
            "command": command
        }
    entry = {
        "family": "custom",
        "baseline": "before",
        "candidate": "after",
        "tolerance": options.tolerance,
    }
    return {
        "families": [],
        "implementations": {
            name: {"backend": "python", "git": ref}
            for name, ref in _sides(repository, options.before, options.after).items()
        },
        "custom": {
            "suites": suites,
            "recipes": recipes,
            "select": options.select,
            "requirements": options.needs,
            "discover": not (options.bench or options.command),
            "python": options.python,
            "groups": options.group,
            **_SHORT_CELLS,
        },
        "compare": [entry | {"same_output": options.same_output, "budget_seconds": options.budget}],
    }
