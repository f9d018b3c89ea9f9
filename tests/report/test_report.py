import csv
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

from cellbench.analysis.family import analyse_folder
from cellbench.analysis.history import add_run
from cellbench.analysis.results import load_folder
from cellbench.config.paper import PaperSettings
from cellbench.core.errors import BadInput
from cellbench.core.verdict import Check, Verdict
from cellbench.report.answers import pair_answers
from cellbench.report.drawing import assign_styles
from cellbench.report.plots import draw_plots
from cellbench.report.verdict import withdraw_verdict, write_verdict
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from support.jobs import publish
from support.records import make_record, same_work


def published(folder, *records, **options):
    for record in records:
        Store(folder).add(record)
    publish(Store(folder), **options)
    return (folder / "report.html").read_text()


def test_a_pairs_answer_quotes_the_speed_of_the_benchmark_that_moved_most():
    ratios = {("small", "wall_time"): 1.1, ("big", "wall_time"): 1.9, ("big", "throughput"): 0.5}
    checks = [
        Check(f"custom/a..b/{name}/batch1", metric, "regression", f"{ratio}×", [], {"ratio": ratio})
        for (name, metric), ratio in ratios.items()
    ]
    [answer] = pair_answers(SimpleNamespace(comparisons=checks))
    assert (
        answer.sentence
        == "b is worse than a on 2 of 2 compared benchmark(s). big, wall_time: 1.9×."
    )


def test_the_page_and_the_terminal_answer_the_question(tmp_path, capsys):
    page = published(tmp_path, make_record("slow"), make_record("fast", throughput=250.0))
    assert "fast and slow are undecided: slow at 0.40× fast" in page
    assert re.search(r"1\. fast +250 .*\n.*2\. slow +100 +0\.40×", capsys.readouterr().out)
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)
    assert "device: cpu" in (tmp_path / "rgb/plots/throughput_batch32.svg").read_text()
    assert Image.open(tmp_path / "rgb/plots/throughput_batch32.png").width > 800
    stored = pd.read_parquet(tmp_path / "rgb/summary.parquet")
    assert list(stored["throughput_median"]) == [250, 100]


def test_similar_work_is_marked_on_the_page_the_plot_and_the_terminal(tmp_path, capsys):
    page = published(tmp_path, make_record("a"), make_record("b", gates=same_work("similar")))
    assert "<summary>similar</summary>as the test says" in page
    assert "100 ≈" in (tmp_path / "rgb/plots/throughput_batch32.svg").read_text()
    assert re.search(r" b .*not shown to be the same in 1", capsys.readouterr().out)


def test_overlapping_seeds_name_no_winner(tmp_path):
    rates = [("a", 1, 100.0), ("a", 2, 120.0), ("b", 1, 90.0), ("b", 2, 110.0)]
    page = published(tmp_path, *(make_record(name, "X", seed, rate) for name, seed, rate in rates))
    assert "a and b are undecided: b at 0.91× (0.50–1.6" in page
    assert "is fastest" not in page


def test_a_plot_shows_each_seed_and_their_range_in_its_recipes_row(tmp_path):
    for recipe, seed, rate in [("X", 1, 100.0), ("X", 2, 130.0), ("X", 3, 110.0), ("Y", 1, 7.0)]:
        Store(tmp_path).add(make_record("a", recipe, seed, rate))
    [analysis] = analyse_folder(Store(tmp_path), {})
    _, _, figure = next(draw_plots(analysis.comparisons[0], assign_styles("a")))
    ranges, ticks = (line.get_xydata().reshape(-1, 3, 2) for line in figure.axes[0].lines)
    assert ranges[:, :2].tolist() == [[[100, 0], [130, 0]], [[7, 1], [7, 1]]]
    assert sorted(ticks[:, :2].mean(1).round(9).tolist()) == [[7, 1], [100, 0], [110, 0], [130, 0]]
    assert pd.isna(ranges[:, 2]).all() and pd.isna(ticks[:, 2]).all()  # nothing joins them


def test_users_text_stays_text_and_a_missing_reading_is_blank(tmp_path):
    write_latest_request(
        Store(tmp_path), "rgb", LatestRequest(left_out={"<script>\udce9.jpg": "cut"})
    )
    page = published(tmp_path, make_record("$a_$", reasons=["=1+1 <script>alert(1)</script>"]))
    assert page.count("<script") == 1  # the page's own
    with (tmp_path / "rgb/cells.csv").open() as file:
        [row] = csv.DictReader(file)
    assert row["reasons"].startswith("'=1+1")
    assert (row["throughput"], row["peak_gpu_memory"]) == ("100.0", "")


def test_a_family_whose_cells_are_all_retired_keeps_no_old_figure(tmp_path):
    write_latest_request(Store(tmp_path), "rgb", LatestRequest([Row("a", "Flip", [[1, 32]], None)]))
    published(tmp_path, record := make_record())
    Store(tmp_path).retire([record.cell])
    assert "no measured cell yet" in published(tmp_path)
    assert not list(tmp_path.glob("rgb/plots/*"))
    assert pd.read_csv(tmp_path / "rgb/summary.csv").empty


def test_a_verdict_leads_the_page_only_until_the_results_change(tmp_path):
    store, records = Store(tmp_path), [make_record(seed=seed) for seed in (1, 2)]
    for record in records:
        store.add(record)
    checks = [Check("rgb/a/Flip/batch32", "shape", "passed", "fine")]
    write_verdict(Verdict(checks, fingerprint=store.fingerprint()), store.verdict_path)
    assert published(tmp_path).count("Pass: of 1 checked row, 1 passed.") == 2
    store.retire([records[0].cell])
    page = published(tmp_path)
    assert (
        page.count("Pass: of 1 checked row, 1 passed.") == 1
        and "not given on the results as they are" in page
    )
    withdraw_verdict(store)
    page = (tmp_path / "report.html").read_text()
    assert "Pass: " not in page and "Coverage of rgb" in page


@pytest.mark.heavy
def test_a_history_shows_its_shift_and_its_labels_stay_text(tmp_path):
    history = tmp_path / "history.parquet"
    for run in range(12):
        store = Store(tmp_path / f"run{run}")
        store.add(make_record(throughput=(100 if run < 6 else 80) + run / 100))
        add_run(history, load_folder(store), f"--><script>{run}")
    page = published(store.root, history=history)
    assert "throughput: -19.9% at --&gt;&lt;script&gt;6" in page
    assert page.count("<script") == 1
    assert "is no history" in published(store.root, history=store.root / "rgb/cells.csv")


@pytest.mark.heavy
def test_a_paper_gets_only_the_chosen_rows_and_their_method(tmp_path):
    reasons = {"a": [], "b": ["the machine was busy: 9%"], "c": ["the tree is dirty"]}
    records = [
        make_record(name, recipe, seed, reasons=why, version=f"{name}.0")
        for name, why in reasons.items()
        for recipe in ("Flip", "Blur")
        for seed in (1, 2)
    ]
    absent = [Row(name, "Flip", [[3, 32], [3, 64]], None) for name in "abc"]
    write_latest_request(Store(tmp_path), "rgb", LatestRequest(absent))
    published(tmp_path, *records, paper=PaperSettings(implementations=["a", "B"], recipes="Flip"))
    assert (tmp_path / "paper/rgb_throughput_batch32.pdf").read_bytes().startswith(b"%PDF")
    method = (tmp_path / "paper/method.txt").read_text()
    assert (
        "were a (library a.0); b (library b.0). The recipes were Flip, at batch size 32" in method
    )
    assert "Each of the 4 measurement(s)" in method and "median over 2 seed(s)" in method
    assert "2 are diagnostic, not valid: the machine was busy (2 of 4 cells)." in method
    assert "Another 2 failed or are missing, of a/Flip, b/Flip." in method

    (tmp_path / "paper/mine.pdf").write_text("mine")
    published(tmp_path, paper=PaperSettings(implementations="a", recipes="Flip"))
    left = {path.stem for path in tmp_path.glob("paper/*.pdf")}
    assert left == {"mine", "rgb_throughput_batch32", "rgb_peak_host_memory_batch32"}
    with pytest.raises(BadInput, match=r"paper\.recipes: unknown measured recipe 'Flop'.*Flip"):
        published(tmp_path, paper=PaperSettings(recipes="Flop"))
