"""The quality study's split, training and scorer, and the checks on a small application."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.suites.models.studies import application, quality, scorer, training
from cellbench.suites.models.studies.names import study_of
from cellbench.suites.models.studies.packages import needed_packages
from cellbench.worker.channel import CellFailed
from support.drivers import write_application, write_trainer

pytestmark = pytest.mark.heavy

KINDS = ["dense", "cnn", "transformer", "lstm"]
PRESET = WORKFLOW_ROOT / "config" / "studies.yaml"


def family_of(kind, **settings):
    overrides = ("device=cpu", f"{kind}={json.dumps({'threads': 1, **settings})}")
    return load_matrix(ConfigArguments((PRESET,), overrides)).family(kind)


def assignment_of(kind, recipe, **settings):
    family = family_of(kind, recipes=recipe, **settings)
    cell = replace(family.cells()[0], implementation="torch")
    return {**family.assignment(cell, family.prepare()), "seed": cell.seed, "batch": cell.batch}


def tensors(kind, **settings):
    path = Path(assignment_of(kind, "quality-fp32", **settings)["manifest"])
    manifest = json.loads(path.read_bytes())
    parts = (
        {n: scorer.open_tensor(path, t) for n, t in manifest[p].items()} for p in ("train", "test")
    )
    return path, manifest, *parts


def graded(path, predictions):
    np.asarray(predictions, "<f4").tofile("predictions.bin")
    return scorer.score(path, Path("predictions.bin"))


@pytest.mark.parametrize("kind", KINDS)
def test_training_beats_the_trivial_predictor(kind, request):
    request.addfinalizer(lambda: torch.set_flush_denormal(False))  # Hypothesis needs them back
    assignment = assignment_of(kind, "quality-fp32")
    path = Path(assignment["manifest"])
    training.train(assignment, json.loads(path.read_bytes()), {}, Path())
    grades = scorer.score(path, Path("predictions.bin"))
    assert (
        grades["score"] < grades["trivial"] / 2
        if kind == "lstm"
        else grades["score"] > grades["trivial"] + 20
    )


def test_the_cnn_trains_on_a_last_batch_of_one(request):
    request.addfinalizer(lambda: torch.set_flush_denormal(False))
    assignment = assignment_of("cnn", "quality-fp32", samples=40, quality_epochs=1)
    manifest = json.loads(Path(assignment["manifest"]).read_bytes())
    assignment["batch"] = manifest["train"]["x"]["shape"][0] - 1
    training.train(assignment, manifest, {}, Path())
    predictions = np.fromfile("predictions.bin", "<f4")
    assert predictions.size == 10 * manifest["test"]["x"]["shape"][0]
    assert np.isfinite(predictions).all()


def test_only_the_training_rows_fit_the_scale_and_no_window_spans_the_cut():
    path, manifest, train, test = tensors("lstm", samples=95, past=5)
    assert (len(train["x"]), len(test["x"])) == (80 - 5, 20 - 5)
    rows = np.concatenate([train["x"][0], train["x"][1:, -1]])
    targets = np.append(rows[:, -1], train["y"][-1])
    assert (targets.mean(), targets.std()) == pytest.approx((0, 1), abs=1e-5)
    found = graded(path, test["y"] + 0.5)
    assert found["score"] == pytest.approx(0.5 * manifest["profile"]["target_std"])


def test_a_fifth_of_each_class_is_held_out():
    path, _, train, test = tensors("cnn", samples=20, classes=2)
    assert (train["y"].sum(0).tolist(), test["y"].sum(0).tolist()) == ([8, 8], [2, 2])
    assert not {image.tobytes() for image in train["x"]} & {image.tobytes() for image in test["x"]}
    assert (graded(path, test["y"])["score"], graded(path, 1 - test["y"])["score"]) == (100, 0)


def test_the_vocabulary_knows_no_held_out_word_and_duplicates_count_once():
    Path("root/wmt14").mkdir(parents=True)
    lines = [f"the e{n} is here now\tdas d{n} ist jetzt hier\n" for n in range(20)]
    Path("root/wmt14/wmt14_pairs.txt").write_text("".join(2 * lines))
    path, manifest, train, test = tensors("transformer", data="root", samples=None)
    assert (len(train["x"]), len(test["x"])) == (18, 2)
    profile = manifest["profile"]
    assert not {text.split()[1] for text in profile["references"]} & {*profile["tokens"].values()}
    assert graded(path, test["y"])["score"] < 100  # an unknown word is no match


def test_constant_predictions_score_as_such_and_broken_ones_are_refused():
    path, _, _, test = tensors("dense", samples=100)
    found = graded(path, np.ones(100))
    assert (found["score"], found["is_constant"]) == (pytest.approx(test["y"].sum()), True)
    for predictions, message in [
        (np.ones(99), "396 bytes, and not 400"),
        (np.full(100, np.nan), "NaN"),
        (np.full(100, 3), "not logits"),
    ]:
        with pytest.raises(scorer.Refused, match=message):
            graded(path, predictions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("", None),
        ("predictions = predictions[1:]", "refused: predictions.bin has 396 bytes"),
        ("predictions[0] = float('inf')", "refused: predictions.bin holds NaN"),
        ("told['epochs'] = 9", "epochs is 9, not 1"),
        ("history = 'epoch,loss'", "a finite loss for each of 1 epoch"),
        ("open(sys.argv[1].replace('manifest.json', 'test_y.bin'), 'a').write('x')", "changed"),
    ],
)
def test_a_drivers_files_are_scored_as_they_are_or_refused(change, message):
    assignment = assignment_of(
        "dense", "quality-fp32", samples=100, hidden=4, layers=1, quality_epochs=1
    )
    assignment["binary"] = str(write_trainer(Path("trainer").absolute(), change))
    if message:
        with pytest.raises(CellFailed, match=message):
            quality.main(assignment, Mock())
    else:
        findings = quality.main(assignment, Mock())
        assert findings["notes"] == ["its predictions are all the same"]
        assert findings["metrics"]["accuracy"] <= 65


def test_quality_needs_its_epochs_and_all_means_the_timed_recipes():
    with pytest.raises(BadInput, match="quality_epochs: the quality study needs"):
        assignment_of("dense", "quality-fp32", quality_epochs=None)
    assert not any(map(study_of, family_of("dense", recipes="all").recipes))


def test_launches_are_shuffled_alike_in_every_run_and_training_alternates():
    seeds = list(range(8))
    cells = family_of("dense", seeds=seeds).cells()
    assert cells == family_of("dense", seeds=seeds).cells()
    orders = {tuple(c.row for c in cells if c.seed == s and "startup" in c.recipe) for s in seeds}
    assert len(orders) > 3 and {len(order) for order in orders} == {4}
    assert [c.implementation[0] for c in cells if "quality" in c.recipe] == list("tjjttjjttj")


@pytest.mark.parametrize("engine", ["torch", "jax"])
def test_the_small_models_have_the_published_sizes(engine):
    code = f"""
from cellbench.suites.models.studies.small_{engine} import predict
for kind in {KINDS}:
    parameters, _, output = predict(kind, "cpu", "fp32")
    print("-", [parameters, len(output.flatten())])
"""
    found = yaml.safe_load(subprocess.check_output([sys.executable, "-c", code]))
    assert found == [[20_353, 2], [268_650, 20], [33_792, 2_048], [73_857, 2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("told['parameters'] = 5", "parameters is 5, not 20353"),
        ("told['ready_ns'] = time.time_ns()", "CLOCK_MONOTONIC"),
        ("told['first'] = float('nan')", "first is nan"),
        ("print('STARTUP_READY {}')", "2 lines"),
        ("import atexit, os; atexit.register(os._exit, 3)", "status 3"),
    ],
)
def test_an_application_that_breaks_the_protocol_is_refused(change, message):
    binary = write_application(Path("application").absolute(), change)
    with pytest.raises(CellFailed, match=message):
        application.launch(
            {**assignment_of("dense", "startup-fp32", samples=8), "binary": str(binary)}, Path("c")
        )


def test_a_python_application_needs_what_its_packages_require_and_no_more():
    names = {name.split()[0] for name in needed_packages("jax", set())}
    assert names == {"jax", "jaxlib", "ml-dtypes", "numpy", "opt-einsum", "scipy"}


def test_a_shared_folder_brings_only_the_package_whose_own_file_is_used(tmp_path, monkeypatch):
    for name in ("big", "small"):
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (tmp_path / f"{name}-1.dist-info/RECORD").write_text(
            f"vendor/__init__.py,,\nvendor/{name}.py,,\n"
        )
    (tmp_path / "vendor").mkdir()
    stub, small, big = (tmp_path / "vendor" / f"{n}.py" for n in ("__init__", "small", "big"))
    for file in (stub, small, big):
        file.touch()
    monkeypatch.syspath_prepend(tmp_path)
    found = needed_packages("numpy", {stub, small})
    assert {name.split()[0] for name in found} == {"numpy", "small", "vendor/__init__.py"}
