"""A training script's rows and trials, as records with chosen figures."""

from dataclasses import replace
from pathlib import Path

from cellbench.analysis.results import load_family
from cellbench.core.cell import Cell
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from cellbench.suites.training import tuning
from cellbench.suites.training.diagnosis import diagnose
from cellbench.suites.training.remedies import REMEDIES
from cellbench.suites.training.rows import ROWS, settings_in
from support.records import make_record

PLAIN = settings_in("workers0-prefetch2-threads1")


def record(
    row,
    rate,
    seed=1,
    *,
    wait=0.0,
    busy=0.0,
    settings=PLAIN,
    gates=None,
    counts="samples",
    worker_mib=20,
):
    samples = {"busy_cores": busy, "own_loading_cores": 0, "launch_seconds": 5}
    memory = 300 + worker_mib * settings["num_workers"]
    made = make_record(
        row,
        "mine",
        seed,
        rate,
        family="training",
        batch=1,
        memory=memory,
        samples=samples,
        readings={"loader_wait": wait},
    )
    loader = {"label": "loader 1", "settings": settings, "changes_by_epoch": False}
    provenance = made.provenance | {"loader": loader, "counts": counts}
    work = made.spec.work | {"recipe": {"name": "mine", "command": "python train.py"}}
    return replace(
        made, spec=replace(made.spec, work=work), gates=gates or {}, provenance=provenance
    )


def diagnosis(records, view=(), folder="results"):
    store = Store(Path(folder))
    for one in records:
        store.add(one)
    rows = [Row(row, "mine", [[1, 1]], None) for row in ROWS]
    write_latest_request(store, "training", LatestRequest(rows, view=dict(view)))
    [found] = diagnose(load_family(store, "training"))
    return found


def tuned(
    rate_of,
    folder="results",
    seconds=300,
    gate_of=lambda _: None,
    loss_of=None,
    worker_mib=20,
    profile=None,
):
    """The model can do 400 samples/s."""
    records = {}

    def measure(cell):
        settings = settings_in(cell.implementation) or PLAIN
        rate = 400 if cell.implementation == "step" else rate_of(settings)
        own = {"wait": max(0, 100 - rate / 4), "settings": settings, "gates": gate_of(settings)}
        made = record(cell.implementation, rate, cell.seed, **own, worker_mib=worker_mib)
        made.samples.update({"profile": profile} if cell.implementation == "loader" else {})
        made.samples.update(remedies=[*REMEDIES] if loss_of else [], models=["Net"])
        made.samples.update(losses=[1] + [loss_of(settings) if loss_of else 1] * 4)
        made.samples.update(settling_seconds=30 * ("compile" in settings))
        return records.setdefault(cell, made)

    tuning.tune(
        Cell("training", "together", "mine", 1, 1), [1], tuning.Limits(2, 9999, seconds), measure
    )
    return diagnosis(records.values(), {"tune": 1}, folder), records


def waiting(settings):
    workers = settings["num_workers"]
    return min(400, 100 * workers) if workers else 80
