"""Tiny models through the real runtimes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cellbench.core.errors import BadInput
from cellbench.storage.store import Store
from cellbench.suites.inference import serving
from cellbench.suites.inference.samples import Samples
from support.jobs import publish, request, stale, write
from support.served_models import DICT_MODEL, gates, run, run_code, save_onnx

pytestmark = pytest.mark.heavy

READERS = ["onnxruntime", "openvino", "onnxruntime_int8"]
BRANCHES = """
    import torch

    class Net(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) * (1 if {test} else -1)

    def build(context):
        return Net(8, 4), (torch.rand(context.batch, 8),)
"""
SAVE_FOLDERS = """
import timm, transformers
from timm.models._hub import save_for_hf
config = transformers.BertConfig(vocab_size=30, hidden_size=8, num_hidden_layers=1,
    num_attention_heads=2, intermediate_size=8)
transformers.BertForSequenceClassification(config).save_pretrained("text")
save_for_hf(timm.create_model("test_resnet"), "images", safe_serialization=True)
"""


def ranked():
    publish(Store(Path("results")))
    table = pd.read_csv("results/inference/ranking.csv", keep_default_na=False)
    return table.set_index(["implementation", "batch"])


def served(record, inputs):
    """By the lines that the page gives. The runtimes' own reports to their makers are off."""
    np.savez("given.npz", **inputs)
    lines = ["import numpy", "inputs = dict(numpy.load('given.npz'))", *record.provenance["usage"]]
    lines[-1] = lines[-1].removeprefix("# ")
    code = "\n".join([*lines, "numpy.save('answer.npy', outputs[0])"])
    quiet = {**os.environ, "CI": "true", "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", code], check=True, env=quiet)
    return np.load("answer.npy")


@pytest.mark.slow
def test_an_onnx_file_with_external_weights_runs_on_each_reader(capsys):
    options = {"save_as_external_data": True, "location": "w.bin"}
    weights = save_onnx("my models/m.onnx", **options)
    found = run("my models/m.onnx", ["torch", *READERS], [3], inference={"latency": "10s"})
    assert not found.failures and len(found.records) == 3
    x = np.ones((3, 64), np.float32)
    for record in found.records:
        values = {name: reading["value"] for name, reading in record.metrics.items()}
        assert values["wall_time"] <= values["wall_time_p95"] < values["first_answer_time"]
        assert values["wall_time_p99"] is None and values["resident_memory"] > 20
        assert len(record.samples["wall_seconds"]) - len(record.samples.get("cold", ())) == 40
        assert served(record, {"x": x}) == pytest.approx(
            x @ weights, abs=0.5 if record.caveat else 1e-4
        )
    assert found.record.metrics["model_size"]["value"] == pytest.approx(64 * 16 * 4e-6, rel=0.1)
    table = ranked()
    assert all(gate["passed"] for gate in gates().values()) and len(gates()) == 3
    assert {name for name, _ in table.index} == {"onnxruntime", "openvino"}
    assert 1e-4 < gates()["onnxruntime_int8", 3]["largest_error"] < 0.1
    printed = capsys.readouterr().out
    assert "p95 within 10,000 ms: No row is shown to fit" in printed  # 40 steps give no bound
    assert "Timed on generated inputs: x, float32 batch×64." in printed
    assert found.record.spec.work["inputs"] == {"x": {"type": "float32", "shape": ["batch", 64]}}
    assert Path("results/inference/plots/latency_vs_throughput_m.png").exists()

    assert not stale()
    Path("my models/w.bin").write_bytes(bytes(weights.nbytes))
    assert all("artifact.weights" in why for why in stale()) and len(stale()) == 3
    Path("my models/w.bin").unlink()
    with pytest.raises(BadInput, match=r"its weights are in w\.bin, which is not beside it"):
        run("my models/m.onnx", READERS)


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_damaged_onnx_file_gets_one_error(keep):
    save_onnx()
    content = Path("m.onnx").read_bytes()
    Path("m.onnx").write_bytes(content[: int(keep * len(content))])
    with pytest.raises(
        BadInput, match=r"^my\.yaml.*m\.onnx: it is damaged, or no ONNX file[^\n]*$"
    ):
        run("m.onnx", READERS)


def test_a_file_with_a_fixed_batch_costs_only_the_other_batches():
    save_onnx(batch=1)
    np.save("real.npy", np.ones((9, 64)) * np.arange(9)[:, None])
    found = run(
        {"model": "m.onnx", "inputs": "real.npy"}, ["onnxruntime"], [1, 4], schedule="apart"
    )
    assert "on 9 real input(s)" in found.records[0].gates["same_output"]["detail"]
    assert "latency_seconds" not in found.records[0].samples
    assert ["always have a batch of 1" in why for why in found.failures] == [True]


def test_two_versions_of_a_runtime_are_a_pair():
    save_onnx()
    pair = {"family": "inference", "baseline": "onnxruntime", "candidate": "onnxruntime_int8"}
    found = run("m.onnx", ["onnxruntime"], compare=[{**pair, "turn_seconds": 0.05}])
    [record] = [one for one in found.records if one.sides]
    assert (
        record.samples["ratios"]["throughput"] > 0
        and record.gates["baseline same_output"]["passed"]
    )
    assert found.check("candidate").detail.startswith("it is quantised")


@pytest.mark.slow
def test_dict_inputs_several_outputs_and_a_batch_axis_that_is_not_the_first():
    found = run_code(DICT_MODEL, ["torch", "onnxruntime"], [3])
    assert [record.gates["same_output"]["passed"] for record in found.records] == [True, True]
    assert "exported_by" in found.records[1].spec.subject and not stale()
    write("model.py", DICT_MODEL.replace(".relu()", ".tanh()"))
    assert len(stale()) == 2


@pytest.mark.slow
def test_an_export_that_bakes_in_its_batch_size_is_never_ranked():
    found = run_code(BRANCHES.format(test="len(x) > 1"), ["torch", *READERS], [1])
    assert [*ranked().index] == [("torch", 1)]
    assert len(found.failures) + sum(gate["passed"] is False for gate in gates().values()) == 3


@pytest.mark.slow
def test_an_export_that_computes_something_else_fails_the_gate_even_when_quantised():
    test = "torch.compiler.is_exporting() or x.sum() > 0"
    assert not run_code(BRANCHES.format(test=test), ["torch", *READERS]).failures
    assert [*ranked().index] == [("torch", 1)]
    assert [gates()[name, 1]["passed"] for name in READERS] == [False] * 3


@pytest.mark.slow
def test_a_branch_on_the_input_costs_the_exported_rows_alone():
    found = run_code(BRANCHES.format(test="x.sum() > 0"), ["torch_compile", "onnxruntime"])
    assert found.records[0].gates["same_output"]["passed"]
    assert any("graph break" in note for note in found.records[0].notes)
    assert ["branches on its input's values" in why for why in found.failures] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["text", "images"])
def test_a_timm_or_transformers_folder(folder):
    subprocess.run([sys.executable, "-c", SAVE_FOLDERS], check=True)
    found = run(folder, ["torch", "onnxruntime_int8"])
    assert not found.failures
    assert found.record.gates["same_output"]["top_class_agreement"] == 1
    kind = "static" if folder == "images" else "dynamic"
    assert kind in found.records[1].notes[0] and found.records[1].gates["same_output"]["passed"]


def test_operators_that_run_elsewhere_are_named():
    save_onnx()
    code = """
from cellbench.suites.inference.runtimes.onnx_runtime import onnxruntime, operators_off
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
session = onnxruntime.InferenceSession("m.onnx", options, providers=["CPUExecutionProvider"])
print(*(operators_off(session, f"{kind}ExecutionProvider") for kind in ("CUDA", "CPU")))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['MatMul'] []\n"


def test_external_weights_behind_links_cost_no_row():
    save_onnx("blobs/m.onnx", save_as_external_data=True, location="w.bin")
    Path("snapshot").mkdir()
    for at, name in enumerate(("m.onnx", "w.bin")):
        Path("snapshot", name).symlink_to(Path("blobs", name).rename(f"blobs/{at}").absolute())
    found = run("snapshot/m.onnx", READERS)
    assert [one.gates["same_output"]["passed"] for one in found.records] == [True] * 3


@pytest.mark.slow
def test_every_real_input_is_timed_in_whole_passes_and_in_order():
    code = """
        import time, torch

        class Net(torch.nn.Module):
            def forward(self, x):
                time.sleep(float(x[0, 0]))
                return x

        def build(context):
            return Net(), (torch.zeros(context.batch, 2),)
    """
    write("model.py", code)
    np.save("real.npy", np.array([[0, 1], [0, 2], [0.02, 3]]))
    recipe = {"model": "model.py:build", "inputs": "real.npy"}
    seconds = run(recipe, ["torch"], inference={"steps": 4}).record.samples["wall_seconds"]
    assert len(seconds) == 6 and min(seconds[2::3]) >= 0.02
    recipe["max_inputs"] = 2
    assert (
        run(recipe, ["torch"], on_stale="retire", inference={"steps": 4}).record.provenance[
            "timed_on"
        ]
        == "2 of the 3 real inputs"
    )


@pytest.mark.slow
def test_layers_that_are_made_late_are_exported_and_tf32_is_off(monkeypatch):
    code = """
        import os, torch

        class Net(torch.nn.Module):
            def forward(self, x):
                assert torch.get_float32_matmul_precision() == "highest"
                assert os.environ["TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"] == "0"
                if not self._modules:
                    self.late = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.Dropout())
                return self.late(x)

        def build(context):
            torch.set_float32_matmul_precision("high")
            return Net(), (torch.randn(context.batch, 8),)
    """
    monkeypatch.setenv("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1")
    found = run_code(code, ["torch", "onnxruntime"], [3])
    assert [one.gates["same_output"]["passed"] for one in found.records] == [True, True]


@pytest.mark.slow
def test_half_precision_has_a_row_only_where_the_processor_has_it(monkeypatch):
    monkeypatch.setattr(serving, "processor_flags", frozenset)
    assert not run_code(DICT_MODEL, ["torch", "torch_bf16"]).failures
    assert [cell.implementation for cell in request().cells] == ["torch"]
    monkeypatch.setattr(serving, "processor_flags", lambda: frozenset(["amx_bf16"]))
    half = run_code(DICT_MODEL, ["torch", "torch_bf16"]).records[1]
    assert half.caveat == "computes in bf16" and half.gates["same_output"]["passed"]
    assert 1e-4 < half.gates["same_output"]["largest_error"] < 0.05  # it has 8 bits
    assert [*ranked().index] == [("torch", 1)]


@pytest.mark.slow
def test_a_text_file_is_read_by_the_models_tokenizer_and_keeps_its_lengths():
    subprocess.run([sys.executable, "-c", SAVE_FOLDERS], check=True)
    recipe = {"model": "text", "inputs": "lines.txt"}
    Path("lines.txt").write_bytes(b"\xef\xbb\xbfa\r\na b c\r\n\r\nb\tb\r\nc a b a\r\n")
    with pytest.raises(BadInput, match="it has no tokenizer"):
        run(recipe, ["torch"])
    write("text/vocab.txt", "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abc"]))
    found = run(recipe, ["torch", "onnxruntime", "openvino"], [1, 3])
    assert [one.gates["same_output"]["passed"] for one in found.records] == [True] * 6
    assert found.record.spec.work["inputs"]["input_ids"]["shape"] == ["batch", "3-6"]
    assert found.record.provenance["timed_on"] == "4 real inputs"
    [pairs] = {
        Samples(str(file.parent)).take("token_type_ids", [2]).tobytes()
        for file in Path("cache").rglob("samples.json")
    }
    assert np.frombuffer(pairs, int).tolist() == [0, 0, 0, 1, 1]
    assert "token_type_ids" in found.record.spec.work["inputs"]
    np.savez("two.npz", input_ids=np.ones((4, 5), int), attention_mask=np.ones((4, 5), int))
    assert run({"model": "text", "inputs": "two.npz"}, ["torch"], on_stale="retire").record


@pytest.mark.slow
def test_an_images_shape_is_that_of_the_processor():
    from PIL import Image

    code = """
import transformers
config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=2,
    image_size=518)
transformers.Dinov2Model(config).save_pretrained("net")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    sizes = {"size": {"shortest_edge": 32}, "crop_size": {"height": 28, "width": 28}}
    settings = {"image_processor_type": "BitImageProcessor", "do_center_crop": True, **sizes}
    write("net/preprocessor_config.json", json.dumps(settings))
    Path("photos/cats").mkdir(parents=True)
    for at, mode in enumerate(("RGB", "L", "RGBA")):
        Image.new(mode, (50 + at, 40)).save(f"photos/cats/{at}.png")
    for own, side in (({}, 28), ({"image_size": 42, "inputs": "photos"}, 42)):
        found = run({"model": "net", **own}, ["torch"], on_stale="retire").record
        assert found.spec.work["inputs"]["pixel_values"]["shape"] == ["batch", 3, side, side]


def test_a_size_that_the_model_does_not_take_is_refused():
    save_onnx()
    with pytest.raises(BadInput, match=r"image_size is 96, but its inputs are \[\['batch', 64"):
        run({"model": "m.onnx", "image_size": 96}, ["onnxruntime"])
