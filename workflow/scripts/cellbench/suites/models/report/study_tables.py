"""The table of a startup, deployment or quality study."""

import math

from cellbench.core.metrics import METRICS, describe_figure
from cellbench.core.spec import Json
from cellbench.report.answers import Answer
from cellbench.report.rows import Table, as_rows
from cellbench.suites.models.report.studies import NOISY_CV, ModelStudy

_HEADINGS = {
    "startup": {
        "median_ms": "median ms",
        "ratio": "of the least",
        "mean_ms": "mean",
        "min_ms": "min",
        "max_ms": "max",
        "cv": "CV",
        "launches": "launches",
    },
    "deployment": {
        "size_mb": "MB",
        "ratio": "of the least",
        "used_mb": "MB in use",
        "files": "files",
    },
    "quality": {
        "batch": "batch",
        "mean": "mean",
        "sd": "SD",
        "min": "min",
        "max": "max",
        "trivial": "trivial",
        "seeds": "seeds",
    },
}


def tabulate_study(study: ModelStudy) -> Table:
    columns, rows = _HEADINGS[study.study], as_rows(study.table)
    lines = [
        [
            row["recipe"],
            row["implementation"],
            *(_text(row, key) for key in [*columns, "failed_cells"]),
        ]
        for row in rows
    ]
    headings = ["recipe", "implementation", *columns.values(), "failed cells"]
    return Table(headings, range(2, len(headings)), lines, rows)


def answers(study: ModelStudy) -> list[Answer]:
    """A study ranks nothing, so each gives its figures side by side."""
    found = []
    for recipe, table in study.table.groupby("recipe", sort=False):
        words = ", ".join(
            f"{row['implementation']} {_figure(study, row)}" for row in as_rows(table)
        )
        cells = {"family": study.family, "recipe": recipe}
        found.append(Answer(str(recipe), f"{words}.", is_diagnostic=True, cells=cells))
    return found


def _figure(study: ModelStudy, row: Json) -> str:
    if study.study == "startup":
        median, least, most = (_text(row, f"{end}_ms") for end in ("median", "min", "max"))
        return f"first answers after {median} ms ({least} to {most} in {row['launches']} launches)"
    if study.study == "deployment":
        return f"takes {_text(row, 'size_mb')} MB"
    metric = METRICS[row["metric"]]
    mean, least, most = (_text(row, key) for key in ("mean", "min", "max"))
    return (
        f"reaches {mean} {metric.unit} {metric.label} ({least} to {most} in {row['seeds']} seeds)"
    )


def remarks(study: ModelStudy) -> list[str]:
    rows = as_rows(study.table)
    lines = [f"{row['implementation']}: {row['notes']}." for row in rows if row["notes"]]
    lines += [
        f"{name} has no row for {recipe}: {why}" for (name, recipe), why in study.failed.items()
    ]
    if study.study == "deployment":
        lines += [
            f"Largest in {r['implementation']}: {r['largest_parts'].replace(' | ', '; ')}."
            for r in rows
        ]
    elif study.study == "quality":
        lines.append(
            f"Held-out {describe_score(rows[0]['metric'])}. Trivial is a constant prediction. "
            "Close means do not show parity."
        )
    elif any(row["cv"] > NOISY_CV for row in rows):
        lines.append(f"! marks launches that vary by more than {NOISY_CV:.0%}.")
    return list(dict.fromkeys(lines))


def describe_score(metric: str) -> str:
    better = "more" if METRICS[metric].more_is_better else "less"
    return f"{METRICS[metric].label} ({METRICS[metric].unit}; {better} is better)"


def _text(row: Json, key: str) -> str:
    value = row[key]
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "none"
    if key == "cv":
        return f"{value:.1%}{' !' if value > NOISY_CV else ''}"
    return f"{describe_figure(value)}×" if key == "ratio" else describe_figure(value)
