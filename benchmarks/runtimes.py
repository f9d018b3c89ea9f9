"""Each runtime's latency in cellbench, against a plain loop that follows its makers' advice.

    python benchmarks/runtimes.py ROUNDS

For ResNet-18 at batch 1, the two take turns of 0.3 s in the order A, B, B, A. One process holds
the runtime as a cell sets it up, and times it as a cell does.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from cellbench.analysis.intervals import mean_ratio
from cellbench.config.arguments import ConfigArguments
from cellbench.meters.cores import choose_cores
from cellbench.plan.request import load_matrix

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
PLAIN_LOOP = """
import statistics, sys, time
step()
for _ in sys.stdin:
    times = []
    while sum(times) < 0.3:
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    print(1e3 * statistics.median(times), flush=True)
"""
OWN_LOOP = """
import sys
from unittest.mock import Mock
from cellbench.suite import StepPlan, TailPlan, time_latencies
from cellbench.suites.inference.examples import read_timed
from cellbench.suites.inference.runtimes.interface import Setup, runtime_class
inputs = read_timed(setup["examples"])
step = runtime_class(name)(Setup(**setup), inputs).bind(inputs)
reporter = Mock(takes_turns=False, still_working=lambda: None)
for _ in sys.stdin:
    metrics, _ = time_latencies(step, StepPlan(0, 1), TailPlan(1, 0.3, 0), reporter, 1)
    print(metrics["wall_time"], flush=True)
"""
# The runtimes would otherwise report each start to their makers.
ENV = {**os.environ, "CI": "true", "ORT_DISABLE_TELEMETRY": "1", "TORCHINDUCTOR_FREEZING": "1"}


def benchmark_app(path):
    words = ["-m", path, "-hint", "latency", "-infer_precision", "f32", "-shape", "[1,3,224,224]"]
    command = [Path(sys.executable).with_name("benchmark_app"), *words, "-api", "sync", "-t", "1"]
    printed = subprocess.check_output(command, env=ENV, text=True)
    return float(re.search(r"Median:\s+([\d.]+) ms", printed)[1])


@contextmanager
def looping(code):
    """Gives a function for a turn. Between turns it is stopped, or its threads would spin."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENV}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:

        def turn_ms():
            process.send_signal(signal.SIGCONT)
            print(file=process.stdin, flush=True)
            median_ms = float(process.stdout.readline())
            process.send_signal(signal.SIGSTOP)
            return median_ms

        try:
            turn_ms()
            yield turn_ms
        finally:
            process.kill()


def report(name, rival, own, theirs, rounds):
    def ratio():
        first, *between, last = (turn() for turn in (own, theirs, theirs, own))
        return (first + last) / sum(between)

    mean, low, high = mean_ratio([ratio() for _ in range(rounds)])
    print(f"{name} ÷ {rival}: {mean:.3f} ({low:.3f} to {high:.3f}, {rounds} rounds)", flush=True)


def compare(name, rounds):
    section = {"recipes": {"m": f"hf:{MODEL}"}, "implementations": name}
    overrides = ("device=cpu", f"inference={json.dumps(section)}")
    family = load_matrix(ConfigArguments((), overrides)).family("inference")
    setup = family.assignment(family.cells()[0], family.prepare())["setup"]
    given = f"name, setup, path, threads = {name!r}, {setup!r}, {setup['served']!r}, {THREADS}\n"
    with looping(given + OWN_LOOP) as own:
        with looping(given + SET_UPS[name] + PLAIN_LOOP) as plain:
            report(name, "a plain loop", own, plain, rounds)
        if name == "openvino":
            report(name, "benchmark_app", own, lambda: benchmark_app(setup["served"]), rounds // 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for runtime in SET_UPS:
            compare(runtime, int(sys.argv[1]))
