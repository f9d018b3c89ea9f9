"""What a verdict on two commits says, beside what their cells tell."""

import json
from dataclasses import replace
from pathlib import Path

from cellbench.core.cell import SIDES, Cell
from cellbench.core.spec import Json
from cellbench.core.verdict import COMMITS, CULPRIT, OWN_BENCHMARK, Check, benchmark_name
from cellbench.suites.custom.catalogue import Catalogue


def on_commits(pair: Cell, commits: Json, found: Catalogue) -> list[Check]:
    whole, names = f"{pair.family}/{pair.implementation}", _names(pair)
    checks = [Check(whole, COMMITS, "note", "{before} → {after}".format_map(commits), [], commits)]
    if found.compares_nothing(*names):
        checks.append(Check(whole, "pair", "unconfirmed", "no benchmark runs on both sides"))
    for (name, recipe), own in found.own.items():
        if name in names and not found.judge_unpaired(*names, recipe):
            side = SIDES[names.index(name)]
            detail = f"the {side} runs its own version, as today's does not run there: {own['why']}"
            row = benchmark_name(replace(pair, recipe=recipe))
            checks.append(Check(row, OWN_BENCHMARK, "note", detail))
    return checks


def on_bisection(pair: Cell, file: Path, outcome: str, found: Catalogue) -> list[Check]:
    stored, checks = json.loads(file.read_bytes()) if file.exists() else {}, []
    for recipe, one in found.benchmarks.items():
        finding = stored.get(row := benchmark_name(replace(pair, recipe=recipe)), {})
        answer, figures = finding.get("answer"), {"commit": finding.get("commit")}
        if found.judge_unpaired(*_names(pair), recipe) == outcome:
            answer = "no commit is looked for, as one side is too slow to be measured."
        if answer:
            detail = f"{one.get('title', recipe)}: {answer}"
            checks.append(Check(row, CULPRIT, "note", detail, [], figures))
    nothing = f"No {outcome} is confirmed, so no commit is looked for."
    return checks or [Check(f"{pair.family}/{pair.implementation}", CULPRIT, "note", nothing)]


def _names(pair: Cell) -> tuple[str, str]:
    return pair.sides[0].implementation, pair.sides[1].implementation
