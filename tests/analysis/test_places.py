import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cellbench.analysis.places import Ratio, Rule, places, ratio_between, standings
from cellbench.core.looks import Standard
from cellbench.core.speed import Speed
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from support.jobs import publish
from support.records import make_record, same_work

DRIFT = {1: 1.0, 2: 0.6, 3: 1.5}


def in_races(rate, noise=(1, 1, 1)):
    rates = {
        seed: rate * drift * own for (seed, drift), own in zip(DRIFT.items(), noise, strict=True)
    }
    return {seed: Speed(one, one, f"heat {seed}") for seed, one in rates.items()}


def test_drift_between_races_cancels_but_not_between_cells_that_ran_apart():
    slow, fast = in_races(90, (1, 1.01, 1 / 1.01)), in_races(100)
    found = places({"slow": slow, "fast": fast}, Rule(has_rounds=False))
    half_width = 4.3027 * math.log(1.01) / math.sqrt(3)
    assert list(found) == ["fast", "slow"] and not found["slow"].is_tied
    expected = 0.9 * np.exp([0, -half_width, half_width])
    assert [found["slow"].ratio, found["slow"].low, found["slow"].high] == pytest.approx(
        expected, rel=1e-5
    )
    apart = {seed: replace(one, race="its own") for seed, one in slow.items()}
    assert ratio_between(apart, fast, Rule(has_rounds=False)).is_tied


def test_a_yardstick_takes_a_slow_day_out():
    later = {seed: replace(one, measured=one.measured / 2) for seed, one in in_races(90).items()}
    assert ratio_between(later, in_races(100), Rule()).ratio == pytest.approx(0.9)


def test_twins_are_told_apart_as_rarely_as_the_error_rate_says():
    random = np.random.default_rng(0)
    twins = ([in_races(100, np.exp(random.normal(0, 0.02, 3))) for _ in "ab"] for _ in range(2000))
    told = sum(not ratio_between(a, b, Rule()).is_tied for a, b in twins)
    assert 70 < told < 130


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ([(0.7, 0.99), (0.5, 0.6)], ["fastest", "slower", "slower"]),
        ([(0.95, 1.05), (0.5, 0.6)], ["level", "level", "slower"]),
        ([(0.96, 0.99)], ["level", "level"]),
        ([(0.97, 1.01), (0.70, 1.36)], ["undecided", "level", "undecided"]),
        ([(math.nan, math.nan)], ["undecided", "undecided"]),
    ],
)
def test_rows_are_level_only_within_the_tolerance(intervals, expected):
    found = {at: Ratio(0.98, *ends, 3) for at, ends in enumerate([(1, 1), *intervals])}
    assert [*standings(found).values()] == expected


@pytest.mark.parametrize("noises", [[0.02] * 2, [0.02] * 5, [0.002, 0.02, 0.02, 0.1]])
def test_a_runs_winners_hold_together_whatever_its_rows_and_however_often_it_looks(noises):
    random, rule = np.random.default_rng(0), Rule(Standard(2, 1e-9, listed_seeds=3))

    def names_a_twin():
        rates = np.exp(random.normal(0, noises, (12, len(noises)))).T
        rows = [[Speed(one, one, f"{seed}") for seed, one in enumerate(own)] for own in rates]
        looks = (
            {n: dict(enumerate(own[:count])) for n, own in enumerate(rows)}
            for count in (3, 5, 8, 12)
        )
        return any("fastest" in standings(places(own, rule)).values() for own in looks)

    assert sum(names_a_twin() or names_a_twin() for _ in range(300)) <= 0.05 * 300


def row(name, recipe, rate, **options):
    for seed, speed in in_races(rate, (1, 1 + len(name) / 500, 1)).items():
        record = make_record(name, recipe, seed, speed.measured, **options)
        schedule = {"method": "turns", "heat": speed.race, "turn_seconds": 0.015}
        yield replace(
            record, provenance={**record.provenance, "schedule": schedule, "files_read": 115}
        )


def test_the_answer_leads_with_the_users_recipe_and_says_all_that_weakens_it(tmp_path, capsys):
    store, cells = Store(tmp_path), [[seed, 32] for seed in DRIFT]
    for record in (
        *row("a", "Resize", 100),
        *row("pillow", "Resize", 100),
        *row("my_own", "Resize", 900, gates=same_work("different")),
        *row("removed", "Resize", 500),
        *row("a", "Mine", 100),
        *row("my_own", "Mine", 200, gates=same_work("not assessed")),
    ):
        store.add(record)
    asked = [Row(name, "Resize", cells, None) for name in ("a", "pillow", "my_own")]
    asked += [Row(name, "Mine", cells, None) for name in ("a", "my_own")]
    asked.append(Row("pillow", "Mine", [], "pillow has no ColorJitter"))
    write_latest_request(store, "rgb", LatestRequest(asked))
    publish(store)
    lines = capsys.readouterr().out.strip().splitlines()
    assert lines[1].startswith("  Mine: my_own is fastest, at 2.01× (")
    assert (
        "but my_own's work is unchecked and my_own failed the same_work gate on Resize." in lines[1]
    )
    assert lines[2] == "    Left out: pillow, as pillow has no ColorJitter."
    assert lines[3].startswith("  Resize: pillow and a are tied: a at 1.00× (0.98–1.02)")
    assert lines[4].startswith("    Left out: my_own, as the same_work gate failed")
    assert not any("removed" in line for line in lines)

    page = (tmp_path / "report.html").read_text()
    assert page.index("is fastest") < page.index("From earlier requests") < page.index("removed,")
    assert "A cell read 115 different file(s)" in page
    ranking = pd.read_csv(tmp_path / "rgb/ranking.csv").set_index(["recipe", "implementation"])
    assert ranking["tied"].to_dict() == {
        ("Resize", "pillow"): True,
        ("Resize", "a"): True,
        ("Mine", "my_own"): True,
        ("Mine", "a"): False,
    }
    assert ranking["ratio"]["Mine", "a"] == pytest.approx(0.5 * (1.002 / 1.012) ** (1 / 3))


@pytest.mark.parametrize(
    ("rates", "model_rate", "words"),
    [
        ((100, 190, 350), None, "still rising at 4 (350 samples/s), so try more"),
        ((100, 190, 195), None, "2 (190 samples/s) is the fewest within 5% of the best"),
        ((100, 190, 350), 150, "2 (190 samples/s) is the fewest that keeps the model fed"),
        ((100, 190, 350), 999, "none keeps the model fed; still rising at 4"),
    ],
)
@pytest.mark.heavy
def test_the_advice_on_workers(tmp_path, capsys, rates, model_rate, words):
    store, view = Store(tmp_path), {"model_rate": model_rate} if model_rate else {}
    for workers, rate in zip((1, 2, 4), rates, strict=True):
        store.add(make_record(family=f"rgb@workers{workers}", workers=workers, throughput=rate))
        write_latest_request(store, f"rgb@workers{workers}", LatestRequest(view=view))
    publish(store)
    assert words in capsys.readouterr().out and words in (tmp_path / "report.html").read_text()
    assert "Throughput against workers" in (tmp_path / "rgb@workers1/plots/workers.svg").read_text()


def test_a_row_is_beaten_by_one_race_only_if_its_usual_step_is_slow_too():
    rates = {"first": (100, 100), "second": (70, 70), "stalled": (65, 99), "slow": (60, 60)}
    rows = {name: {1: Speed(rate, rate, "race", usual)} for name, (rate, usual) in rates.items()}
    rows["apart"] = {1: Speed(50, 50, "another", 50)}
    for share, slower in ((0.85, ["slow"]), (0, [])):
        found = places(rows, Rule(Standard(beaten_below=share)))
        assert [name for name, ratio in found.items() if ratio.standing == "slower"] == slower
