"""`cellbench infer`, through Snakemake."""

import json
import subprocess
import sys

import numpy as np
import pytest

from support import language_models
from support.language_models import save_folder, save_gguf
from support.project import BIN
from support.served_models import BRIEF, DICT_MODEL, save_onnx

SAVED_ALONE = """
import runpy, sys
sys.modules["cellbench"] = None
sys.argv = sys.argv[1:]
sys.path.insert(0, sys.argv[0].rpartition("/")[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def infer(project, model, *flags, status=0, settings=BRIEF):
    words = ["infer", model, "--device=cpu", f"--set=inference={json.dumps(settings)}", *flags]
    return project.run([BIN / "cellbench", *words], status)


def test_a_model_gets_its_answer_and_a_second_run_measures_nothing(project):
    save_onnx(str(project.root / "my net.onnx"))
    flags = ["--runtimes", "onnxruntime", "OpenVINO", "--latency", "1us"]
    output = infer(project, "my net.onnx", *flags, status=1)
    assert "No row fits" in output and "Pass" not in output and "are undecided" in output
    assert output.endswith(f"\nReport: {project.root / '.cellbench/infer/report.html'}\n")
    again = infer(project, "my net.onnx", *flags[:3])
    assert "0 to measure" in again and "Preparing" not in again and "No row fits" not in again
    assert infer(project, "absent.onnx", status=2).count("absent.onnx does not exist") == 1


def serve(project, folder):
    command = [sys.executable, "-c", SAVED_ALONE, project.root / folder / "serve.py"]
    quiet = {"CI": "true", "ORT_DISABLE_TELEMETRY": "1"}  # the runtimes' reports to their makers
    return subprocess.run(command, capture_output=True, text=True, cwd="/", env=quiet)


@pytest.mark.slow
def test_a_quantised_row_wins_only_within_the_limit_on_real_inputs(project):
    weights = save_onnx(str(project.root / "m.onnx"))
    x = np.random.default_rng(1).standard_normal((3000, 64))
    margins = np.diff(np.sort(x @ weights)[:, -2:])[:, 0]
    np.save(project.root / "clear.npy", x[margins > 3][:500])  # no rounding changes their class
    np.save(project.root / "close.npy", x[margins < 0.2])
    np.save(project.root / "few.npy", x[margins > 3][:40])
    expected = {
        "": "generated inputs cannot tell",
        "close": "which is beyond the limit of 1%",
        "few": "too few to tell whether that is within 1%; at this rate, that takes about 370",
        "clear": "loses 0% (0% to 0.68%) of top classes on 436 real inputs, which is within",
    }
    for name, words in expected.items():
        flags = [
            "--runtimes=onnxruntime_int8",
            "--save=out",
            *[f"--inputs={name}.npy"] * bool(name),
        ]
        assert words in infer(project, "m.onnx", *flags, status=0 if name == "clear" else 3)
        assert (project.root / "out").exists() == (name == "clear")
    assert "nothing is overwritten" in infer(project, "m.onnx", *flags, status=2)
    assert "agrees" in serve(project, "out").stdout
    np.savez(project.root / "out/example.npz", x=np.zeros((1, 64), "f"))
    assert "differs" in serve(project, "out").stderr


@pytest.mark.slow
def test_a_first_answer_comes_before_the_compiler_and_a_beaten_row_gets_no_more_seeds(project):
    (project.root / "sizes.py").write_text("WIDTH = 8")
    (project.root / "model.py").write_text("import sizes\nif True:" + DICT_MODEL)
    settings = {key: value for key, value in BRIEF.items() if key != "seeds"} | {"seconds": 0.3}
    flags = ["--runtimes", "onnxruntime", "openvino", "torch", "torch_compile"]
    output = infer(
        project, "model.py:build", *flags, "--set=budget_seconds=0.01", settings=settings
    )
    assert output.index("A first answer") < output.index("torch_compile at batch 1")
    folder = project.root / ".cellbench/infer/inference"
    cells = {row.name: sorted(row.glob("model/seed*/batch1.json")) for row in folder.glob("*/")}
    assert len(cells["onnxruntime"]) == 3 and sum(len(own) == 1 for own in cells.values()) >= 1
    seeds = [json.loads(file.read_bytes()) for file in cells["onnxruntime"]]
    assert ["first_answer_time" in one["metrics"] for one in seeds] == [True, False, False]
    assert ["same_output" in one["gates"] for one in seeds] == [True, False, False]

    infer(project, "model.py:build", "--runtimes=torch", "--save=out")
    for name in ("model.py", "sizes.py"):
        (project.root / name).unlink()
    [weights] = (one for one in project.root.parent.rglob("weights.pt") if "made" in one.parts)
    weights.unlink()
    assert "agrees" in serve(project, "out").stdout


def test_gguf_files_get_their_answer_and_the_winner_is_saved(project):
    names = [save_gguf(project.root / f"my {kind}.gguf", kind) for kind in ("F16", "Q4_0")]
    output = generate(project, "--gguf", *names, "--save=out")
    assert "my_F16, 24 prompt tokens, batch 1: my_F16.gguf gives" in output
    assert (
        project.root / ".cellbench/infer/generation/plots/speed_vs_divergence_my_F16.svg"
    ).exists()
    assert "Preparing" not in output.partition("to measure")[2]
    assert "agrees" in serve(project, "out").stdout
    assert "takes no --image-size" in generate(project, names[0], "--image-size=3", status=2)


@pytest.mark.slow
def test_each_engine_converts_a_language_model_itself(project):
    """pip fetches llama.cpp's converter."""
    rows = ["llama_cpp_f16", "llama_cpp_q8_0", "ort_genai_fp32", "ort_genai_int8"]
    flags = ["--runtimes", *rows, "transformers_fp32", "--max-loss=0.1", "--save=out"]
    output = generate(project, save_folder(project.root / "tiny"), *flags)
    assert (
        "Pass: of 5 checked rows, 5 passed" in output
        and output.count("quantised; loss within") == 2
    )
    assert "agrees" in serve(project, "out").stdout


def generate(project, *flags, status=0):
    settings = f"--set=generation={json.dumps(language_models.BRIEF)}"
    return project.run([BIN / "cellbench", "infer", *flags, "--device=cpu", settings], status)
