"""The sentences that lead the page, and what it says of its own figures."""

import html
import re
from dataclasses import replace

import pytest

from cellbench.core.record import ASIDE_REASON
from cellbench.storage.latest_request import LatestRequest, write_latest_request
from cellbench.storage.store import Store
from support.every_state import inference, record
from support.jobs import publish
from support.records import same_work


@pytest.fixture
def page_of(tmp_path):
    def text(*records):
        for one in records:
            Store(tmp_path).add(one)
        publish(Store(tmp_path))
        page = (tmp_path / "report.html").read_text().partition("</header>")[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())

    return text


def heat(recipe, seed):
    return {"schedule": {"method": "turns", "heat": f"{recipe}{seed}"}}


def rows(family, rates, **fields):
    return [
        record(
            family, name, recipe, seed, rate, reasons=[], provenance=heat(recipe, seed), **fields
        )
        for (name, recipe), own in rates.items()
        for seed, rate in enumerate(own if isinstance(own, tuple) else [own] * 3)
    ]


def test_a_single_win_is_named_with_its_interval(page_of):
    rates = {("a", "X"): (200, 400, 800), ("a", "Y"): 10, ("a", "Z"): 10}
    rates |= {("b", "X"): 10, ("b", "Y"): 20, ("b", "Z"): 30}
    # The logs of 20, 40 and 80 have the deviation ln 2, and 2 ** (7.6488 / sqrt(3)) is 21.35.
    # That is Student's quantile for a third of 5%, as the three winners hold together.
    assert page_of(*rows("rgb", rates, gates=same_work("same"))).startswith(
        "Of 3 recipes with rivals, b is fastest on 2, by 2.00× to 3.00×; "
        "a is fastest on X, by 40.00× (1.87–853.93)."
    )


def test_the_only_benchmark_with_rivals_leads(page_of):
    page = page_of(*rows("custom", {("a", "X"): 10, ("a", "Y"): 10, ("b", "Y"): 20}, batch=1))
    assert page.startswith("Y: b is fastest, at 2.00× the speed of a.")
    assert re.search(r"recipeimplementationsamples/s.* Xa 1010–10", page)  # no batch, as all are 1
    assert "a ranked row's speed is their geometric mean" in page


def test_recipes_without_rivals_lead_with_their_range(page_of):
    assert page_of(*rows("rgb", {("a", "X"): (10, 11, 12), ("a", "Y"): 30})).startswith(
        "2 recipes have no rival. They range from 11 samples/s to 30 samples/s, "
        "and seeds differ by up to 20%."
    )


def test_a_sweep_of_workers_leads_with_its_fastest_row(page_of):
    sweep = (
        one
        for n in (1, 2)
        for one in rows(f"rgb@workers{n}", {("a", "X"): 10 * n, ("b", "X"): 50 * n}, workers=n)
    )
    assert "workers, b, X: Of the numbers of workers, still rising at 2 (100" in page_of(*sweep)


def test_an_implementation_lists_the_libraries_of_all_its_recipes(page_of):
    def importing(one, name):
        subject = {**one.spec.subject, "libraries": {name: "1.0"}}
        return replace(one, spec=replace(one.spec, subject=subject))

    records = rows("custom", {("a", "X"): 10, ("a", "Y"): 10})
    page = page_of(*(importing(one, f"lib{one.cell.recipe}") for one in records))
    assert "a: libX 1.0, libY 1.0" in page and "geometric mean" not in page


def test_a_study_is_not_sent_back_to_be_measured_again(page_of):
    fields = {"readings": {"startup_time": 5.0}, "samples": {"startup_ms": [5.0]}}
    fields |= {"provenance": {"study": "startup"}, "reasons": [ASIDE_REASON], "batch": 2}
    page = page_of(record("dense", "torch", "startup-fp32", 0, 1.0, **fields))
    assert "always diagnostic. Take them" in page and "measure again" not in page


@pytest.mark.parametrize(
    ("view", "words", "first"),
    [
        ({"latency_ms": 7}, "onnxruntime_int8 at batch 1 fits", "onnxruntime_int8 at batch 1"),
        ({"latency_ms": 50}, "onnxruntime_int8 at batch 8 fits", "onnxruntime_int8 at batch 8"),
        ({"latency_ms": 20, "max_loss": 0.002}, "onnxruntime at batch 1 fits", "onnxruntime at"),
        ({"latency_ms": 7, "max_loss": 0.002}, "No row fits", "onnxruntime at"),
    ],
)
def test_the_lines_to_serve_with_are_those_of_a_row_that_fits(
    page_of, tmp_path, capsys, view, words, first
):
    write_latest_request(Store(tmp_path), "inference", LatestRequest(view=view))
    page = page_of(*inference())  # the p95 is 12 ms with no loss, and 6 ms quantised
    assert words in capsys.readouterr().out
    assert page.partition("To serve net with ")[2].startswith(first)
