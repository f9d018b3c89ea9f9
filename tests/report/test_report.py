import csv
import re

import pandas as pd
from PIL import Image

from cellbench.core.census import Census, Pair, write_census
from cellbench.core.store import Store
from cellbench.jobs.publish import publish
from support.records import make_record, same_work


def published(folder, *records):
    for record in records:
        Store(folder).add(record)
    publish(Store(folder), {}, tables=True, page=True)
    return (folder / "report.html").read_text()


def test_the_page_and_the_terminal_answer_the_question(tmp_path, capsys):
    page = published(tmp_path, make_record("slow"), make_record("fast", throughput=250.0))
    assert "<b>fast</b> is fastest, at 2.50× the speed of slow" in page
    assert re.search(r"1\. fast +250 .*\n.*2\. slow +100 +0\.40×", capsys.readouterr().out)
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    assert "device: cpu" in (tmp_path / "rgb/plots/throughput_batch32.svg").read_text()
    assert Image.open(tmp_path / "rgb/plots/throughput_batch32.png").width > 800
    stored = pd.read_parquet(tmp_path / "rgb/summary.parquet")
    assert list(stored["throughput_median"]) == [250, 100]


def test_similar_work_is_marked_on_the_page_the_plot_and_the_terminal(tmp_path, capsys):
    page = published(tmp_path, make_record("a"), make_record("b", gates=same_work("similar")))
    assert '<td class="similar">similar</td>' in page
    assert "100 ≈" in (tmp_path / "rgb/plots/throughput_batch32.svg").read_text()
    assert re.search(r" b .*not shown to be the same in 1", capsys.readouterr().out)


def test_overlapping_seeds_name_no_winner(tmp_path):
    rates = [("a", 1, 100.0), ("a", 2, 120.0), ("b", 1, 90.0), ("b", 2, 110.0)]
    page = published(tmp_path, *(make_record(name, "X", seed, rate) for name, seed, rate in rates))
    assert "too close to call" in page
    assert "is fastest" not in page


def test_users_text_stays_text_and_a_missing_reading_is_blank(tmp_path):
    write_census(Store(tmp_path), "rgb", Census(left_out={"<script>\udce9.jpg": "cut"}))
    page = published(tmp_path, make_record("$a_$", reasons=["=1+1 <script>alert(1)</script>"]))
    assert "<script" not in page
    with (tmp_path / "rgb/cells.csv").open() as file:
        [row] = csv.DictReader(file)
    assert row["reasons"].startswith("'=1+1")
    assert (row["throughput"], row["peak_gpu_memory"]) == ("100.0", "")


def test_a_family_whose_cells_are_all_retired_keeps_no_old_figure(tmp_path):
    write_census(Store(tmp_path), "rgb", Census([Pair("a", "Flip", [[1, 32]], None)]))
    published(tmp_path, record := make_record())
    Store(tmp_path).retire([record.cell])
    assert "no measured cell yet" in published(tmp_path)
    assert not list(tmp_path.glob("rgb/plots/*"))
    assert pd.read_csv(tmp_path / "rgb/summary.csv").empty
