"""The search's choices, given rows whose speeds are known."""

from dataclasses import replace

import pytest

from cellbench.suites.augment.search.report import Entry
from cellbench.suites.augment.search.stages import Space, search
from support.records import make_record

DECODE_MS = {"torchvision": 1.0, "pillow": 2.0, "simplejpeg": 0.5, "kornia": 1.5}
OWN = {"torchvision_cpu": "torchvision", "kornia_cpu": "kornia"}
TRANSFORM_MS = {"torchvision_cpu": 1.0, "pillow_cpu": 0.5, "kornia_cpu": 3, "imagefolder": 2}
SPACE = Space([*TRANSFORM_MS][:3], [*DECODE_MS][:3], 4, [2, 4, 8, 16], True, False)


def rate_of(way):
    """More than eight workers gain nothing."""
    decoder = OWN.get(way.library, "pillow") if way.decoder == "own" else way.decoder
    return 1000 * min(max(way.workers, 0.5), 8) / (DECODE_MS[decoder] + TRANSFORM_MS[way.library])


def race(ways, seed, luck=lambda way, seed: 1):
    records = ((make_record(way.name), rate_of(way) * luck(way, seed)) for way in ways)
    return [replace(one, metrics={"throughput": {"value": rate}}) for one, rate in records]


def test_a_library_with_a_slow_decoder_wins_with_another_and_the_fewest_workers_that_matter():
    outcome = search(SPACE, race, 3)
    assert outcome.winner == "pillow_cpu.simplejpeg.workers8"
    assert ("pillow_cpu.own.workers4", 1) not in outcome.stages["libraries"]
    final = outcome.stages.pop("final")
    assert ("imagefolder.own.workers8", 5) in final
    assert not {seed for _, seed in final} & {s for own in outcome.stages.values() for _, s in own}


def test_a_row_that_leads_by_luck_loses_on_the_fresh_seeds():
    def luck(way, seed):
        return (
            1.6 if (way.library, way.decoder, seed) == ("torchvision_cpu", "simplejpeg", 1) else 1
        )

    outcome = search(SPACE, lambda ways, seed: race(ways, seed, luck), 3)
    assert outcome.winner.startswith("pillow_cpu.simplejpeg")


@pytest.mark.parametrize("has_crashed", [False, True])
def test_a_row_that_does_other_work_or_fails_never_wins(has_crashed):
    def spoilt(ways, seed):
        wrong = {"same_work": {"passed": False, "detail": "it skips the flip"}}
        return [
            one
            if way.library != "pillow_cpu"
            else None
            if has_crashed
            else replace(one, gates=wrong)
            for way, one in zip(ways, race(ways, seed), strict=True)
        ]

    assert search(SPACE, spoilt, 3).winner == "torchvision_cpu.simplejpeg.workers8"
    assert search(SPACE, lambda ways, seed: [None] * len(ways), 3).winner == ""


def test_with_a_model_it_stops_at_the_fewest_workers_that_keep_it_fed():
    def feeding(ways, seed):
        shares = [{"value": None if w.is_alone else min(1, rate_of(w) / 1900)} for w in ways]
        records = zip(race(ways, seed), shares, strict=True)
        return [replace(one, metrics=one.metrics | {"share_of_step": s}) for one, s in records]

    space = replace(SPACE, workers=2, worker_counts=[0, 1, 2, 4, 8], has_consumer=True)
    outcome = search(space, feeding, 3)
    assert outcome.winner == "pillow_cpu.simplejpeg.workers2"
    assert [name[-1] for name, _ in outcome.stages["workers"]] == ["0", "1", "2"]


def test_the_gain_with_a_model_is_that_of_the_rates_and_not_of_the_shares():
    def entry(rate, share):
        metrics = {"throughput": {"value": rate}, "share_of_step": {"value": share}}
        return Entry(None, [replace(make_record("row"), metrics=metrics)], "")

    assert entry(210, 0.6).against(entry(200, 0.5)).ratio == pytest.approx(1.05)
