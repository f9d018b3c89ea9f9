"""The inference suite's part of the report."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cellbench.suite import (
    FEWEST_SEEDS,
    Answer,
    FamilyAnalysis,
    Json,
    Plot,
    Point,
    Record,
    Report,
    Styles,
    Take,
    describe_figure,
    draw_trade_off,
    list_some,
)
from cellbench.suites.inference.bounds import BEYOND, WITHIN
from cellbench.suites.inference.choice import Choice, Row
from cellbench.suites.inference.choices import choices, row_of
from cellbench.suites.inference.generation.choice import GenerationChoice
from cellbench.suites.inference.generation.gate import REFERENCE
from cellbench.suites.inference.generation.plot import FRONTS_PLOT, draw_fronts
from cellbench.suites.inference.seeds import STEPS_FOR

_LOSSY = "; as it is lossy, passing means only that it may be judged by its loss"
_PLOT = "latency_vs_throughput"


class InferenceReport(Report):
    template = Path(__file__).with_name("inference.html")
    choices = staticmethod(choices)  # for the template

    def gates(
        self, records: list[Record], current: list[Record], limits: dict[str, float]
    ) -> Iterator[Json]:
        """One wrong seed fails its row at that batch size."""
        rows: dict[tuple[str, str, int], list[Record]] = {}
        for record in (record for record in current if record.is_row):
            rows.setdefault((*record.cell.row, record.cell.batch), []).append(record)
        for (implementation, recipe, batch), own in rows.items():
            row = row_of(own, {})
            caveat = _LOSSY if row.is_right and row.lossy_by else ""
            yield {
                "gate": "same_output",
                **{"implementation": implementation, "recipe": recipe, "batch": batch},
                **row.gate,
                "detail": row.gate["detail"] + caveat,
                "cells": [str(record.cell.path) for record in own],
            }

    def may_win(self, records: list[Record], view: dict[str, float]) -> bool:
        return row_of(records, view).may_win

    def in_doubt(self, rows: dict[str, list[Record]], view: dict[str, float]) -> list[str]:
        """Under a limit, the two fastest that fit or still lack seeds, and any open one before."""
        doubts, fitting = [], 0
        for name, records in rows.items() if view.get("latency_ms") else ():
            if fitting < 2 and (fit := row_of(records, view).fit) != BEYOND:
                doubts += [name] * (fit != WITHIN or len(records) < FEWEST_SEEDS)
                fitting += fit == WITHIN or len(records) < FEWEST_SEEDS
        return doubts

    def answers(self, analysis: FamilyAnalysis) -> list[Answer]:
        found = []
        for choice in choices(analysis):
            takes = [_how_to_serve(choice, row) for row in choice.served]
            found += [replace(one, takes=takes) for one in choice.answers[:1]] + choice.answers[1:]
        return found

    def title(self, analysis: FamilyAnalysis) -> str:
        inputs: dict[str, list[str]] = {}
        for model, its_input in (choice.subject for choice in choices(analysis)):
            inputs.setdefault(model, []).append(its_input)
        models = (f"{model}, on {list_some(own)}" for model, own in inputs.items())
        return "; ".join(models) or super().title(analysis)

    def columns(self, choice: Choice) -> list[str]:
        """Those in which a row has a reading."""
        return [
            heading
            for heading, (metric, _) in choice.columns.items()
            if not all(math.isnan(row.figure(metric)) for row in choice.rows)
        ]

    def figure(self, choice: Choice, row: Row, heading: str) -> str:
        metric, size = choice.columns[heading]
        is_asked = metric in row.record.metrics and metric not in STEPS_FOR
        value = row.figure(metric)
        return describe_figure(value / size) if is_asked or not math.isnan(value) else ""

    def answers_of(self, row: Row) -> str:
        if row.gate["detail"] == REFERENCE:
            return "the reference"
        if not row.is_right or row.gate["passed"] is None:
            return "not checked" if row.is_right else "other answers"
        return (
            f"{row.lossy_by}; loss {row.loss or 'unknown'}".removeprefix("is ")
            if row.lossy_by
            else "the same"
        )

    def remarks(self, choice: Choice) -> list[str]:
        """How the runtimes were set, and why readings are missing."""
        missing = {
            heading: f"Missing {heading}: {why}."
            for heading, (metric, _) in choice.columns.items()
            for row in choice.rows
            if (why := row.record.metrics.get(metric, {}).get("missing"))
            and "is the CPU" not in why
            and metric not in STEPS_FOR
        }
        tails = [metric for metric, _ in choice.columns.values() if metric in STEPS_FOR]
        if tails and any(math.isnan(row.figure(tails[0])) for row in choice.rows):
            missing["p95"] = "A p95 takes 40 steps over a row's seeds; for more, raise steps."
        notes = (f"{note}." for row in choice.rows for note in row.record.notes)
        return [*dict.fromkeys(notes), *missing.values()]

    def describe(self, analysis: FamilyAnalysis) -> list[str]:
        lines = []
        for choice in choices(analysis):
            for one in choice.answers:
                lines += [f"{one.subject}: {one.sentence}", *(f"  {line}" for line in one.remarks)]
            lines += [f"  {line}" for line in (*self._table(choice), *self.remarks(choice))]
        return lines + self.describe_doubts(analysis)

    def plots(self, analysis: FamilyAnalysis, styles: Styles, folder: Path) -> list[Plot]:
        for earlier in (*folder.glob(f"{_PLOT}_*"), *folder.glob(f"{FRONTS_PLOT}_*")):
            earlier.unlink()
        found = choices(analysis)
        generating = [one for one in found if isinstance(one, GenerationChoice)]
        drawn = (_draw(one, styles, folder) for one in found if not generating)
        return [*filter(None, drawn), *draw_fronts(generating, styles, folder)]

    def _table(self, choice: Choice) -> list[str]:
        headings = self.columns(choice)
        grid = [["runtime", "batch", "seeds", *headings]]
        grid += [
            [
                r.name,
                str(r.batch),
                str(len(r.records)),
                *(self.figure(choice, r, h) for h in headings),
            ]
            for r in choice.rows
        ]
        first, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
        answers = ["answers", *map(self.answers_of, choice.rows)]
        return [
            "  ".join([name.ljust(first), *map(str.rjust, figures, widths), words])
            for (name, *figures), words in zip(grid, answers, strict=True)
        ]


def _how_to_serve(choice: Choice, row: Row) -> Take:
    caveat = f", which {row.lossy_by}" if row.lossy_by else ""
    return Take(
        f"To serve {choice.title} with {row.label}{caveat}. {choice.calling}These paths may lie in "
        "a cache; --save DIR copies the winner out, with a script.",
        "\n".join(row.record.provenance["usage"]),
    )


def _draw(choice: Choice, styles: Styles, folder: Path) -> Plot | None:
    if not (rows := [row for row in choice.rows if row.is_right]):
        return None
    has_tails = not any(math.isnan(row.figure("wall_time_p95")) for row in rows)
    metric, name = ("wall_time_p95", "p95") if has_tails else ("wall_time", "median")
    caveats = {row.name: f"{row.name} {row.lossy_by}" for row in rows if row.lossy_by}
    return draw_trade_off(
        "\n".join([f"{choice.recipe}: latency against throughput", *caveats.values()]),
        (f"{name} latency, ms (less is better)", "samples/s (more is better)"),
        [
            Point(r.figure(metric), r.figure("throughput"), f"batch {r.batch}", r.figures)
            for r in rows
        ],
        {"limit on the p95": choice.limit_ms} if choice.limit_ms else {},
        styles,
        folder / f"{_PLOT}_{choice.recipe}",
    )
