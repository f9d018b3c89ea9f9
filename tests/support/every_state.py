"""A results folder with every suite, and each state that the page can show."""

import shutil
from dataclasses import replace
from pathlib import Path

from cellbench.analysis.checks import gate_checks
from cellbench.analysis.history import add_run
from cellbench.analysis.results import load_folder
from cellbench.core.cell import Cell
from cellbench.core.metrics import Missing
from cellbench.core.verdict import Verdict
from cellbench.report.verdict import write_verdict
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from support.records import make_record, same_work

RELEASED = Path(__file__).parents[1] / "released" / "format1_suites"
SEEDS = (1, 2, 3)
DIRTY = "dirty tree: the working folder has uncommitted files"
FAILURE = "it ran out of memory while it decoded the largest of the photographs in the folder"
# Their medians are 400 and 56, but their ratios have the geometric mean 6.5.
TORCH_RATES, JAX_RATES = (56_000, 62_000, 55_000), (400_000, 410_000, 320_000)


def record(family, name, recipe, seed, rate, *, provenance=(), gates=None, **fields):
    unread = dict.fromkeys(("energy", "peak_device_memory_over_idle"), Missing("no counter"))
    fields["readings"] = unread | fields.get("readings", {})
    made = make_record(name, recipe, seed, rate, family=family, **{"reasons": [DIRTY], **fields})
    return replace(made, gates=gates or {}, provenance={**made.provenance, **dict(provenance)})


def pipelines():
    """On Blur, a is not clearly faster than b. Only a has Mine."""
    rates = {
        ("a", "Flip"): (300, 310, 305),
        ("a", "Blur"): (200, 110, 260),
        ("a", "Mine"): (90, 91, 92),
        ("b", "Flip"): (100, 101, 103),
        ("b", "Blur"): (150, 155, 152),
    }
    for (name, recipe), own in rates.items():
        gates = same_work("not assessed" if recipe == "Mine" else "same")
        for seed, rate in zip(SEEDS, own, strict=True):
            readings = {"peak_gpu_memory": 700.0}
            yield record(
                "rgb", name, recipe, seed, rate, gates=gates, device="cuda", readings=readings
            )


def engines():
    """All four rows vary by more than their gate allows."""
    for name, own in {"torch": TORCH_RATES, "jax": JAX_RATES}.items():
        for batch in (64, 1024):
            for seed, rate in zip(SEEDS, own, strict=True):
                yield record(
                    "dense", name, "infer-fp32", seed, rate, batch=batch, memory=500 + batch / 900
                )
        samples = {"startup_ms": [own[0] / 400, own[1] / 400]}
        yield record(
            "dense",
            name,
            "startup-fp32",
            1,
            1,
            batch=2,
            samples=samples,
            provenance={"study": "startup"},
        )


def training():
    settings = {"num_workers": 0, "prefetch_factor": 2, "threads": 1}
    loader = {"label": "loader 1", "settings": settings, "changes_by_epoch": False}
    samples = {"busy_cores": 1, "own_loading_cores": 0, "launch_seconds": 5}
    for row, rate in {"together": 50, "step": 100, "loader": 100}.items():
        for seed in SEEDS:
            made = record(
                "training",
                row,
                "mine",
                seed,
                rate + seed,
                batch=1,
                samples=samples,
                readings={"loader_wait": 50},
                provenance={"loader": loader},
            )
            work = {**made.spec.work, "recipe": {"name": "mine", "command": "python train.py"}}
            yield replace(made, spec=replace(made.spec, work=work))


def inference():
    rows = {
        "torch": (50, True, ""),
        "openvino": (500, False, "gives other answers"),
        "onnxruntime": (100, True, ""),
        "onnxruntime_int8": (200, True, "is quantised"),
    }
    for name, (rate, passed, caveat) in rows.items():
        gates = {"same_output": {"passed": passed, "detail": "on 6 inputs, as the test says"}}
        if "int8" in name:
            gates["same_output"]["loss"] = {"of": "top classes", "inputs": 900, "worse": 1}
        provenance = {"caveat": caveat, "served": "/cache/model.onnx", "usage": [f"load({name!r})"]}
        for batch in (1, 8):
            readings = {"wall_time": 1e3 * batch / rate, "wall_time_p95": 1.2e3 * batch / rate}
            readings |= {"resident_memory": 973.0, "peak_host_memory": 441.0}
            for seed in SEEDS:
                yield record(
                    "inference",
                    name,
                    "net",
                    seed,
                    rate + batch + seed,
                    batch=batch,
                    gates=gates,
                    readings=readings,
                    samples={"wall_seconds": [1.2 * batch / rate] * 40},
                    provenance=provenance,
                    reasons=[DIRTY] * (name != "torch"),
                )


def with_packages(made):
    libraries = {f"package{at}": "1.0" for at in range(20)} | {made.cell.implementation: "2.0"}
    subject = made.spec.subject | {"libraries": libraries}
    return replace(made, spec=replace(made.spec, subject=subject))


def write_every_state(folder):
    """Its store, and its history."""
    store = Store(folder / "results")
    for family in ("custom", "hlo"):
        shutil.copytree(RELEASED / family, store.root / family)
    for one in (*pipelines(), *engines(), *training(), *map(with_packages, inference())):
        store.add(one)
    cells = [[seed, 32] for seed in SEEDS]
    rows = [Row(name, recipe, cells, None) for name in "ab" for recipe in ("Flip", "Blur", "Mine")]
    write_latest_request(store, "rgb", LatestRequest(rows))
    store.add_attempt(Cell("rgb", "b", "Mine", 1, 32), FAILURE, {})
    write_latest_request(store, "inference", LatestRequest(view={"latency_ms": 20}))
    [dense] = (one for one in load_folder(store) if one.name == "dense")
    checks = gate_checks(dense, dense.standings)
    write_verdict(Verdict(checks, fingerprint=store.fingerprint()), store.verdict_path)
    for run in range(12):
        earlier = Store(folder / f"run{run}")
        earlier.add(make_record(throughput=(100 if run < 6 else 80) + run / 100))
        add_run(folder / "history.parquet", load_folder(earlier), f"run {run}")
    return store, folder / "history.parquet"
