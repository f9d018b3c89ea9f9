"""The verdict on two commits, in a screen: a sentence, and a line for what changed or is open."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from cellbench.core.metrics import FLOORS, describe_both, describe_change
from cellbench.core.verdict import COMMITS, CULPRIT, OWN_BENCHMARK, Check, Verdict
from cellbench.report.printable import printable
from cellbench.report.take import Take

_ROUTINE = ("same", "passed", "not assessed")
# For one benchmark, and for several.
_WORDS = {
    "regression": ("has regressed", "have regressed"),
    "failed": ("fails a check", "fail a check"),
    "unconfirmed": ("is unconfirmed", "are unconfirmed"),
    "accepted": ("is accepted", "are accepted"),
    "improvement": ("has improved", "have improved"),
    "passed": ("is no slower", "are no slower"),
    "new": ("is new", "are new"),
    "removed": ("was removed", "were removed"),
    "not run": ("is not run", "are not run"),
}
_MOST_LINES, _MOST_ALIKE, _WIDEST_NAME = 20, 3, 60


class Line(NamedTuple):
    outcome: str
    name: str
    remark: str
    metric: str = ""  # empty if it has no figures
    ratio: float | None = None
    before: float | None = None
    after: float | None = None
    unit: str = ""
    interval: str = ""

    @property
    def change(self) -> str:
        return "grows" if self.metric in FLOORS else f"{self.ratio - 1:+.1%}" if self.ratio else ""

    @property
    def values(self) -> tuple[str, str]:
        return describe_both(self.before, self.after, self.unit) if self.metric else ("", "")

    @property
    def figures(self) -> tuple[str, str]:
        """The change with its metric, and the values before and after."""
        if not self.metric:
            return "", ""
        return f"{self.metric}: {self.change}", describe_change(self.before, self.after, self.unit)


@dataclass(frozen=True)
class Brief:
    title: str
    lead: list[str]  # the commits that are to blame, if any were looked for, then the verdict
    sides: dict[str, str]
    lines: list[Line]
    notes: list[str]
    others: list[Line]
    takes: list[Take]

    def as_text(self) -> str:
        shown = self.lines[:_MOST_LINES]
        outcome = max((len(one.outcome) + 1 for one in shown), default=0)
        name = min(_WIDEST_NAME, max((len(one.name) for one in shown), default=0))
        change, figures = (max((len(one.figures[at]) for one in shown), default=0) for at in (0, 1))
        rows = [
            f"{one.outcome + ':':{outcome}} {one.name:{name}}  "
            + (f"{one.figures[0]:{change}}  {one.figures[1]:{figures}}  " if one.metric else "")
            + one.remark
            for one in shown
        ]
        if more := len(self.lines) - len(shown):
            rows.append(f"And {more} more, in verdict.md.")
        sides = [f"  {side + ':':7} {text}" for side, text in self.sides.items()]
        parts = ([*self.lead, *sides], rows, self.notes)
        return "\n\n".join("\n".join(printable(t).rstrip() for t in own) for own in parts if own)


def brief_of(verdict: Verdict) -> Brief | None:
    """None unless all of it is about one pair of commits."""
    pair = next((check for check in verdict.checks if check.name == COMMITS), None)
    if not pair or any(
        not f"{check.benchmark}/".startswith(f"{pair.benchmark}/") for check in verdict.checks
    ):
        return None
    checks = [check for check in verdict.worst_first if check.outcome != "note"]
    benchmarks: dict[str, list[Check]] = {}
    for check in checks:
        benchmarks.setdefault(check.benchmark, []).append(check)
    notable = [one for own in benchmarks.values() for one in own if _is_news(one, own[0])]
    quiet = (own[0].benchmark for own in benchmarks.values() if own[0].outcome in _ROUTINE)
    timed = {c.benchmark: c for c in reversed(verdict.checks) if "ratio" in c.figures}
    culprits = (check for check in verdict.checks if check.name == CULPRIT)
    worst = [own[0] for name, own in benchmarks.items() if name != pair.benchmark]
    project, flags = pair.figures.get("project"), shlex.join(pair.figures.get("flags", ()))
    title = "{before} → {after}".format_map(pair.figures)
    return Brief(
        f"{project}: " * bool(project) + title + f", with {flags}" * bool(flags),
        [*(c.detail for c in culprits), _sentence(verdict.result, worst)],
        {side: pair.figures[side] for side in ("before", "after")},
        _grouped([*map(_line, notable)]),
        [*_notes(verdict.checks), *pair.figures["remarks"]],
        [_line(timed.get(name, benchmarks[name][0]), "passed") for name in quiet],
        _takes(verdict.checks, pair),
    )


def _takes(checks: list[Check], pair: Check) -> list[Take]:
    if culprits := [check.figures.get("commit") for check in checks if check.name == CULPRIT]:
        found = " ".join(dict.fromkeys(commit[:12] for commit in culprits if commit))
        return [Take("To see what it changed:", f"git show {found}")] if found else []
    if not (slower := dict.fromkeys(c.title for c in checks if c.outcome == "regression")):
        return []
    commits = (re.match(r"[0-9a-f]{12}", pair.figures[side]) for side in ("before", "after"))
    ends = [commit[0] if commit else "." for commit in commits]
    bisect = shlex.join(["cellbench", "bisect", *ends, *pair.figures.get("flags", ())])
    return [
        Take("To find the commit, with any other flags that you gave:", bisect),
        Take(
            "If the loss is worth it, add this to the command:", shlex.join(["--accept", *slower])
        ),
    ]


def _is_news(check: Check, worst: Check) -> bool:
    """An open benchmark gets one line, and its time one more."""
    is_repeat = check is not worst and check.outcome in ("unconfirmed", "accepted")
    is_repeat &= check.name != "wall_time"
    return check.outcome not in _ROUTINE and not (is_repeat and check.figures)


def _sentence(result: str, worst: list[Check]) -> str:
    counts = Counter("passed" if check.outcome in _ROUTINE else check.outcome for check in worst)
    parts = [f"{n} {words[n > 1]}" for key, words in _WORDS.items() if (n := counts[key])]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return f"{result.capitalize()}: of {len(worst)} benchmark{'s' * (len(worst) != 1)}, {listed}."


def _line(check: Check, outcome: str = "") -> Line:
    name, figures = check.title or "all", check.figures
    if "ratio" not in figures:
        return Line(outcome or check.outcome, name, check.detail)
    interval = f"after {figures['seeds']} seed(s)"
    if figures.get("low"):
        interval = f"{figures['low'] - 1:+.1%} to {figures['high'] - 1:+.1%}"
    remark = interval
    if check.suspects:
        remark = "in {function} ({file}:{line})".format_map(check.suspects[0])
    ratio, before, after, unit = (figures[key] for key in ("ratio", "baseline", "value", "unit"))
    outcome = outcome or check.outcome
    return Line(outcome, name, remark, check.name, ratio, before, after, unit, interval)


def _grouped(lines: list[Line]) -> list[Line]:
    """Many with one reason, as when a file does not import, stand as one."""
    groups: dict[object, list[Line]] = {}
    for line in lines:
        groups.setdefault(line if line.metric else line._replace(name=""), []).append(line)
    return [
        line
        for own in groups.values()
        for line in (own if own[0].outcome == "removed" else _as_one(own))
    ]


def _as_one(alike: list[Line]) -> list[Line]:
    name = f"{alike[0].name} and {len(alike) - 1} more"
    return alike if len(alike) <= _MOST_ALIKE else [alike[0]._replace(name=name)]


def _notes(checks: list[Check]) -> list[str]:
    told = (c for c in checks if c.name == OWN_BENCHMARK or c.figures.get("differs"))
    lines = _grouped([_line(check) for check in told if check.outcome == "note"])
    return [f"{line.name}: {line.remark}." for line in lines]
