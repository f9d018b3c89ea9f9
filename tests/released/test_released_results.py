"""Results as each released format stored them. Never edit these folders: add one."""

import shutil
from pathlib import Path

import pandas as pd

from cellbench.analysis.history import add_run
from cellbench.analysis.results import load_folder
from cellbench.core.arguments import ConfigArguments
from cellbench.core.store import Store
from cellbench.core.verdict import read_verdict
from cellbench.jobs.publish import publish
from cellbench.jobs.request import load_matrix

FORMAT_1 = Path(__file__).with_name("format1")


def test_format_1_opens_whole():
    store = Store(shutil.copytree(FORMAT_1, Path("results")))
    publish(store, {}, tables=True, page=True)
    summary = pd.read_csv("results/rgb/summary.csv")
    assert list(summary["implementation"]) == ["pillow_cpu", "torchvision_cpu"]
    assert round(summary["throughput_median"][1]) == 182
    assert (set(summary["status"]), set(summary["same_work"])) == ({"valid"}, {"same"})


def test_no_later_setting_makes_format_1_stale_at_its_default():
    family = load_matrix(ConfigArguments((), ("device=cpu", "rgb={start_method: fork}"))).family(
        "rgb"
    )
    [cell, _] = Store(FORMAT_1).cells("rgb")
    stored = Store(FORMAT_1).read(cell).spec.work
    assert family.work(cell) == {"settings": stored["settings"], "recipe": stored["recipe"]}


def test_format_1_of_models_programs_pairs_a_verdict_and_a_history_opens_whole():
    store = Store(shutil.copytree(FORMAT_1.with_name("format1_suites"), Path("results")))
    pairs, dense, hlo = load_folder(store)
    assert [len(results.records) for results in (pairs, dense, hlo)] == [5, 2, 1]
    assert all(standing.verdict("quality") for standing in dense.standings.values())
    assert round(pairs.comparisons[0].figures["ratio"], 3) == 0.364
    assert read_verdict(store.verdict_path).result == "pass"
    assert add_run(store.root / "history.parquet", [pairs, dense, hlo], "again") == 0
