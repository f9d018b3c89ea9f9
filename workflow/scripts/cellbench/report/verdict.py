"""A verdict as JSON, JUnit XML, Markdown and words."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

from cellbench.core.metrics import describe_quantity
from cellbench.core.verdict import FAIL, OUTCOMES, PASS, UNCONFIRMED, Check, Verdict
from cellbench.report.brief import Brief, Line, brief_of
from cellbench.report.printable import printable
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.store import Store

_JUNIT_TAGS = {FAIL: "failure", UNCONFIRMED: "error", None: "skipped"}
_ROUTINE = ("passed", "not assessed", "not run")
_MOST_LINES = 24
_PENDING = Check("cellbench", "run", "unconfirmed", "the run ended before its verdict")
_WITHDRAWN = b'<p class="unconfirmed">There is no verdict: a later run has not reached its own.</p>'
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def verdict_files(path: Path) -> tuple[Path, Path, Path]:
    return path, path.with_suffix(".xml"), path.with_suffix(".md")


def write_verdict(verdict: Verdict, path: Path) -> None:
    json_file, junit_file, markdown_file = verdict_files(path)
    replace_file(junit_file, _junit(verdict))
    replace_file(markdown_file, _markdown(verdict).encode(errors="backslashreplace"))
    replace_file(json_file, encode_json(verdict.to_json()))


def withdraw(path: Path) -> None:
    """An earlier pass must not outlive a run that stops early."""
    for file in verdict_files(path):
        file.unlink(missing_ok=True)  # which works even on a full disk
    write_verdict(Verdict([_PENDING]), path)


def withdraw_verdict(store: Store) -> None:
    """In the files, and on the page."""
    withdraw(store.verdict_path)
    if (page := store.root / "report.html").is_file():
        rest = re.sub(rb"(?s)<!--verdict-->.*?<!--/verdict-->", b"", page.read_bytes())
        replace_file(page, rest.replace(b"<!--withdrawal-->", _WITHDRAWN))


def describe_check(check: Check) -> str:
    mark = " (diagnostic)" if check.reasons else ""
    line = f"{check.outcome}: {check.benchmark} {check.name}: {check.detail}{mark}"
    return "\n    ".join([line, *describe_suspects(check)])


def describe_suspects(check: Check) -> list[str]:
    added = (describe_quantity(one["added_ms"], "ms") for one in check.suspects)
    places = map("{function} ({file}:{line})".format_map, check.suspects)
    return [printable(f"+{time} in {place}") for time, place in zip(added, places, strict=True)]


def describe_verdict(verdict: Verdict) -> str:
    """Gates that passed are only counted, and what was not run is listed by its reason."""
    if brief := brief_of(verdict):
        return "\n".join([brief.as_text(), *remarks_on(verdict)])
    checks = verdict.worst_first
    shown = [check for check in checks if check.outcome not in _ROUTINE or check.figures]
    if len(shown) > _MOST_LINES:  # the files have them all
        shown = [
            check for check in shown if check.outcome not in ("same", "passed", "not assessed")
        ]
    lines = list(map(describe_check, shown))
    not_run: dict[str, list[str]] = {}
    for check in (check for check in checks if check.outcome == "not run"):
        not_run.setdefault(check.detail, []).append(check.benchmark)
    lines += [f"not run: {', '.join(names)}: {why}" for why, names in not_run.items()]
    unassessed: dict[str, list[str]] = {}
    for check in (c for c in checks if c.outcome == "not assessed" and not c.figures):
        unassessed.setdefault(check.name, []).append(check.detail)
    lines += [
        f"not assessed: {name}, for {len(whys)} row(s): {whys[0]}{', …' * (len({*whys}) > 1)}"
        for name, whys in unassessed.items()
    ]
    return "\n".join([*lines, headline(verdict), *remarks_on(verdict)])


def headline(verdict: Verdict) -> str:
    """A benchmark counts once, by its worst check."""
    checks = (check for check in reversed(verdict.worst_first) if check.outcome != "note")
    kinds: dict[str, Counter[str]] = {}
    for name, outcome in {check.benchmark: check.outcome for check in checks}.items():
        kind = "compared benchmark" if ".." in name else "checked row"
        kinds.setdefault(kind if name.count("/") > 1 else "other check", Counter())[outcome] += 1
    tallies = (
        f"of {found.total()} {kind}{'s' * (found.total() > 1)}, "
        + ", ".join(f"{found[outcome]} {outcome}" for outcome in OUTCOMES if found[outcome])
        for kind, found in kinds.items()
    )
    return f"{verdict.result.capitalize()}: {'; '.join(tallies) or 'there was nothing to check'}."


def what_would_decide(verdict: Verdict) -> list[str]:
    if verdict.result != UNCONFIRMED:
        return []
    if _PENDING in verdict.checks:
        return ["Run the same command again."]
    is_open = {bool(c.figures.get("is_open")) for c in verdict.checks if c.outcome == UNCONFIRMED}
    remedies = {
        True: "More seeds would decide what is open: the same command adds to the stored ones. "
        "A quieter machine or a wider tolerance decides sooner.",
        False: "What could not be judged has its cause beside it. Mend that, or leave it out of "
        "the run, and run the same command again.",
    }
    nothing = "Nothing was judged. A verdict takes a gate, a baseline or a pair."
    return [text for key, text in remedies.items() if key in is_open] or [nothing]


def causes(verdict: Verdict, told: Collection[Check] = ()) -> list[str]:
    """Why it is no pass, in a sentence for each family and kind of check that is not yet `told`."""
    kinds: dict[tuple[str, str, str], list[Check]] = {}
    for check in verdict.worst_first:
        if OUTCOMES[check.outcome] == verdict.result != PASS and check not in told:
            family = check.benchmark.partition("/")[0]
            kinds.setdefault((family, check.name, check.outcome), []).append(check)
    lines = []
    for (family, name, outcome), (first, *others) in kinds.items():
        row = first.benchmark.partition("/")[2].removesuffix("/batch1") or family
        more = f" The same goes for {len(others)} more." if others else ""
        state = {"failed": "failed", "regression": "has regressed"}.get(outcome, f"is {outcome}")
        lines.append(f"{family}: {name} {state} for {row}: {first.detail.removesuffix('.')}.{more}")
    return lines


def remarks_on(verdict: Verdict) -> list[str]:
    kinds = {reason.partition(": ")[0] for check in verdict.checks for reason in check.reasons}
    doubt = f"It draws on diagnostic cells, with a reason for doubt: {', '.join(sorted(kinds))}."
    return what_would_decide(verdict) + [doubt] * bool(kinds)


def _brief_markdown(brief: Brief, remarks: list[str]) -> str:
    def table(lines: list[Line]) -> list[str]:
        cells = ((one.outcome, one.name, *one.figures, one.remark) for one in lines)
        rows = (f"| {' | '.join(map(_as_text, own))} |" for own in cells)
        head = "| Outcome | Benchmark | Change | Before → after | Suspect, or interval |"
        return ["", head, "|---|---|---|---|---|", *rows]

    first, *rest = map(_as_text, brief.lead)
    lines = [f"### cellbench. {first}", *(f"\n{text}" for text in rest), ""]
    lines += [f"- {side.capitalize()}: {_as_text(text)}" for side, text in brief.sides.items()]
    lines += table(brief.lines[:_MOST_LINES]) if brief.lines else []
    lines += [f"\n{_as_text(text)}" for text in (*brief.notes, *remarks)]
    if folded := [*brief.lines[_MOST_LINES:], *brief.others]:
        summary = f"<details><summary>{len(folded)} more</summary>"
        lines += ["", summary, *table(folded), "", "</details>"]
    return "\n".join(lines) + "\n"


def _markdown(verdict: Verdict) -> str:
    if brief := brief_of(verdict):
        return _brief_markdown(brief, remarks_on(verdict))

    def table(checks: list[Check]) -> list[str]:
        rows = [
            (
                f"{c.outcome}{' (diagnostic)' if c.reasons else ''}",
                c.benchmark,
                c.name,
                "; ".join([c.detail, *describe_suspects(c)]),
            )
            for c in checks
        ]
        lines = [f"| {' | '.join(map(_as_text, row))} |" for row in rows]
        return ["", "| Outcome | Benchmark | Check | Detail |", "|---|---|---|---|", *lines]

    checks = verdict.worst_first
    notable = [check for check in checks if check.outcome not in _ROUTINE]
    routine = [check for check in checks if check.outcome in _ROUTINE]
    lines = [f"### cellbench. {headline(verdict)}"]
    lines += [f"\n{_as_text(line)}" for line in remarks_on(verdict)]
    lines += table(notable) if notable else []
    if routine:
        summary = f"<details><summary>{len(routine)} more</summary>"
        lines += ["", summary, *table(routine), "", "</details>"]
    return "\n".join(lines) + "\n"


def _as_text(text: str) -> str:
    """No markup, link or mention comes from a user's words."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"@|:(?=//)", "\\g<0>\u200b", escaped)


def _junit(verdict: Verdict) -> bytes:
    checks = verdict.checks
    if verdict.result == UNCONFIRMED and all(OUTCOMES[c.outcome] is None for c in checks):
        checks = [*checks, Check("cellbench", "verdict", "unconfirmed", "nothing was assessed")]
    counts = Counter(OUTCOMES[check.outcome] for check in checks)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="cellbench", tests=str(len(checks)))
    for attribute, meaning in (("failures", FAIL), ("errors", UNCONFIRMED), ("skipped", None)):
        suite.set(attribute, str(counts[meaning]))
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=check.benchmark, name=check.name)
        if tag := _JUNIT_TAGS.get(OUTCOMES[check.outcome]):
            ElementTree.SubElement(case, tag, message=f"{check.outcome}: {check.detail}")
        lines = [
            check.detail,
            *describe_suspects(check),
            *(f"diagnostic: {reason}" for reason in check.reasons),
        ]
        ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
    ElementTree.indent(root)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()
