"""Each runtime's latency in a cell, against a plain loop that follows its makers' advice.

    python benchmarks/runtimes.py ROUNDS

Each round measures one seed of ResNet-18 at batch 1, with a plain loop before and after each cell.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from cellbench.config.arguments import ConfigArguments
from cellbench.jobs.measure import ensure_cell
from cellbench.jobs.validate import task_on_demand
from cellbench.meters.cores import choose_cores
from cellbench.plan.request import Request, load_matrix

MODEL = "timm/resnet18.a1_in1k"
THREADS = len(choose_cores(None))
TORCH = """
import timm, torch
torch.set_num_threads(threads)
model = timm.create_model("local-dir:" + path, pretrained=True).eval()
x = torch.randn(1, 3, 224, 224)
{}
mode = torch.inference_mode()
mode.__enter__()
step = lambda: model(x)
"""
ONNX_RUNTIME = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
feed = {"input0": numpy.random.randn(1, 3, 224, 224).astype("float32")}
step = lambda: session.run(None, feed)
"""
SET_UPS = {
    "torch": TORCH.format(
        "model, x = (one.to(memory_format=torch.channels_last) for one in (model, x))"
    ),
    "torch_compile": TORCH.format("model = torch.compile(model)"),
    "onnxruntime": ONNX_RUNTIME,
    "onnxruntime_int8": ONNX_RUNTIME,
    "openvino": """
import numpy, openvino
core = openvino.Core()
model = core.read_model(path)
model.reshape([1, 3, 224, 224])
hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
request = core.compile_model(model, "CPU", hints).create_infer_request()
x = numpy.random.randn(1, 3, 224, 224).astype("float32")
request.set_input_tensor(openvino.Tensor(x))
step = request.infer
""",
}
LOOP = """
import statistics, sys, time
step()
for _ in sys.stdin:
    times = []
    while sum(times) < 2:
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    print(1e3 * statistics.median(times[len(times) // 4 :]), flush=True)
"""
# The runtimes would otherwise report each start to their makers.
ENV = {**os.environ, "CI": "true", "ORT_DISABLE_TELEMETRY": "1", "TORCHINDUCTOR_FREEZING": "1"}


def benchmark_app(path):
    words = ["-m", path, "-hint", "latency", "-infer_precision", "f32", "-shape", "[1,3,224,224]"]
    command = [Path(sys.executable).with_name("benchmark_app"), *words, "-api", "sync", "-t", "2"]
    printed = subprocess.check_output(command, env=ENV, text=True)
    return float(re.search(r"Median:\s+([\d.]+) ms", printed)[1])


def compare(name, rounds):
    section = {"recipes": {"m": f"hf:{MODEL}"}, "implementations": name, "seeds": [*range(rounds)]}
    overrides = ("device=cpu", "families=inference", f"inference={json.dumps(section)}")
    request = Request.of(load_matrix(ConfigArguments((), overrides)), [], with_matrix=True)
    task = task_on_demand(request, request.cells[0], {})
    path = task.assignment["setup"]["served"]
    code = f"path, threads = {path!r}, {THREADS}\n{SET_UPS[name]}{LOOP}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENV}
    ratios, to_app = [], []
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as plain:

        def plain_ms():
            print(file=plain.stdin, flush=True)
            return float(plain.stdout.readline())

        before = plain_ms()
        for cell in request.cells:
            own = ensure_cell(task, cell, name).metrics["wall_time"]["value"]
            after = plain_ms()
            ratios.append(own / statistics.fmean([before, after]))
            to_app += [own / benchmark_app(path)] if name == "openvino" else []
            before = after
        plain.stdin.close()
    for rival, own in {"a plain loop": ratios, "benchmark_app": to_app}.items():
        if own:
            each = " ".join(f"{ratio:.3f}" for ratio in own)
            print(f"{name} ÷ {rival}: median {statistics.median(own):.3f} of {each}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for runtime in SET_UPS:
            compare(runtime, int(sys.argv[1]))
