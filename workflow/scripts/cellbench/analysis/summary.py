"""The median and spread over seeds, within one work and hardware."""

import pandas as pd

from cellbench.core.finding import worst_mark
from cellbench.core.metrics import METRICS, pooled_metrics
from cellbench.plan.suites import registry

_POOLED_WITHIN = ["setup", "batch", "implementation_label", "recipe_label"]
_SHARED = ["family", "implementation", "recipe", "device", "cpu", "gpu", "is_current", "data"]
_TEXTS = ["reasons", "failed_gates", "missing", "gates", "caveat"]


def summarise(cells: pd.DataFrame) -> pd.DataFrame:
    groups = cells[cells["is_row"]].groupby(_POOLED_WITHIN, sort=False)
    summary = groups[_SHARED].first()
    summary["seeds"] = groups.size()
    for column in _TEXTS:
        summary[column] = groups[column].agg(distinct_phrases).astype(str)
    summary["status"] = summary["reasons"].map(lambda text: "diagnostic" if text else "valid")
    pooled = {}
    for metric in pooled_metrics():
        values = groups[metric]
        # A median of only the seeds that gave a reading would hide the ones that did not.
        is_whole = values.count() >= (1 if METRICS[metric].is_read_once else summary["seeds"])
        for statistic in ("median", "min", "max"):
            pooled[f"{metric}_{statistic}"] = values.agg(statistic).where(is_whole)
        pooled[f"{metric}_cv"] = (values.std() / values.mean()).where(is_whole)
    summary = pd.concat([summary, pd.DataFrame(pooled)], axis="columns")
    summary["same_work"] = groups["same_work"].agg(worst_mark).astype(str)
    for suite in registry().suites.values():
        summary[list(suite.summary_columns)] = ""
    summary = summary.reset_index()
    first = [
        "family",
        "implementation",
        "recipe",
        "batch",
        "device",
        "status",
        "same_work",
        "seeds",
    ]
    figures = [column for column in summary.columns if column.startswith(tuple(pooled_metrics()))]
    return summary[list(dict.fromkeys([*first, *figures, *summary.columns]))]


def distinct_phrases(texts: "pd.Series[str]") -> str:
    return " | ".join(dict.fromkeys(part for text in texts for part in text.split(" | ") if part))
