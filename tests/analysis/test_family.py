import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellbench.analysis.family import analyse_family
from cellbench.analysis.ranking import overall, shared_by_all
from cellbench.analysis.results import load_family
from cellbench.core.cell import Cell
from cellbench.core.metrics import Missing
from cellbench.core.spec import digest
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from support.records import make_record


def shared(analysis):
    [contests] = analysis.contests.values()
    return shared_by_all(contests)


def analysis_of(folder, *records):
    store = Store(folder)
    for record in records:
        store.add(record)
    return analyse_family(load_family(store, "rgb"))


@settings(max_examples=20)
@given(st.lists(st.floats(1, 1e6), min_size=3, max_size=3))
def test_a_row_is_the_median_and_spread_of_its_seeds(tmp_path_factory, rates):
    records = [make_record(seed=seed, throughput=rate) for seed, rate in enumerate(rates)]
    [row] = analysis_of(tmp_path_factory.mktemp("r"), *records).summary.to_dict("records")
    mean = sum(rates) / 3
    assert [row[f"throughput_{name}"] for name in ("min", "median", "max")] == sorted(rates)
    deviation = math.sqrt(sum((rate - mean) ** 2 for rate in rates) / 2)
    assert row["throughput_cv"] == pytest.approx(deviation / mean, abs=1e-7)


def test_one_diagnostic_seed_marks_the_row_and_one_missing_reading_blanks_it(tmp_path):
    odd = make_record(seed=2, reasons=["busy machine: 9%"], memory=Missing("no /proc"))
    analysis = analysis_of(tmp_path, make_record(seed=1), odd)
    [row] = analysis.summary.to_dict("records")
    assert (row["status"], row["reasons"]) == ("diagnostic", "busy machine: 9%")
    assert math.isnan(row["peak_host_memory_median"])
    assert "peak_host_memory: no /proc" in row["missing"]
    assert overall(shared(analysis))[0].is_diagnostic


@pytest.mark.parametrize("other", [{"workers": 8}, {"device": "cuda"}, {"batch": 64}])
def test_other_work_is_never_pooled_or_ranked_together(tmp_path, other):
    analysis = analysis_of(
        tmp_path, make_record(seed=1), make_record(seed=2, throughput=900.0, **other)
    )
    medians = [list(comparison.summary["throughput_median"]) for comparison in analysis.comparisons]
    assert sorted(medians) == [[100], [900]]
    assert len({comparison.name for comparison in analysis.comparisons}) == 2


def test_cells_of_earlier_code_are_labelled_and_not_ranked(tmp_path):
    current = make_record(seed=1, version="2.0")
    write_latest_request(
        Store(tmp_path), "rgb", LatestRequest(subjects={"a": digest(current.spec.subject)})
    )
    analysis = analysis_of(tmp_path, current, make_record(seed=2, throughput=900.0, time="2027"))
    [comparison] = analysis.comparisons
    assert list(comparison.rankable["throughput_median"]) == [100]
    assert "earlier" in comparison.summary["implementation_label"].iloc[1]


def test_the_recipe_that_was_last_asked_for_is_current_though_another_is_newer(tmp_path):
    asked, newer = make_record("a"), make_record("b", time="2027")
    newer.spec.work["recipe"][0]["p"] = 0.5
    write_latest_request(
        Store(tmp_path), "rgb", LatestRequest(recipes={"Flip": digest(asked.spec.work["recipe"])})
    )
    [comparison] = analysis_of(tmp_path, asked, newer).comparisons
    assert list(comparison.rankable["implementation"]) == ["a"]


def test_the_ranking_uses_only_recipes_that_all_ran(tmp_path):
    rates = {("a", "X"): 100, ("a", "Y"): 400, ("a", "Z"): 9000, ("b", "X"): 900, ("b", "Y"): 100}
    analysis = analysis_of(tmp_path, *(make_record(*pair, 1, rate) for pair, rate in rates.items()))
    assert [contest.recipe for contest in shared(analysis)] == ["X", "Y"]
    assert [(p.implementation, round(p.throughput)) for p in overall(shared(analysis))] == [
        ("b", 300),
        ("a", 200),
    ]


def test_a_row_that_failed_a_gate_cannot_win(tmp_path):
    gates = {"shape": {"passed": False, "detail": "too small"}}
    cheat = make_record("b", throughput=900.0, gates=gates, reasons=["the shape gate failed"])
    analysis = analysis_of(tmp_path, make_record("a"), cheat)
    assert [place.implementation for place in overall(shared(analysis))] == ["a"]


def test_a_gate_across_cells_marks_their_rows_and_needs_two_sides(tmp_path):
    records = [make_record("a"), make_record("b", order="other"), make_record("c", seed=2)]
    analysis = analysis_of(tmp_path, *records)
    assert [gate["passed"] for gate in analysis.results.gates] == [False, None]
    assert list(analysis.summary["status"]) == ["diagnostic", "diagnostic", "valid"]


def test_coverage_tells_done_partial_failed_damaged_and_unsupported_apart(tmp_path):
    store, wanted = Store(tmp_path), [[1, 32], [2, 32]]
    pairs = [Row(name, "Flip", wanted, None) for name in "abcde"]
    write_latest_request(
        store, "rgb", LatestRequest([*pairs, Row("f", "Flip", [], "it needs a GPU")])
    )
    store.add_attempt(Cell("rgb", "c", "Flip", 1, 32), "it hung", {})
    store.add(damaged := make_record("d"))
    store.path(damaged.cell).write_text("{")
    analysis = analysis_of(tmp_path, make_record("a"), make_record("a", seed=2), make_record("b"))
    table = analysis.coverage
    assert list(table["state"]) == ["done", "partial", "failed", "failed", "missing", "unsupported"]
    assert [reason[:7] for reason in table["reason"]] == [
        "",
        "",
        "it hung",
        "damaged",
        "",
        "it need",
    ]
