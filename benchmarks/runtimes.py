"""Each runtime's mean step in cellbench, against a plain loop that follows its makers' advice.

    python benchmarks/runtimes.py ROUNDS hf:OWNER/NAME INPUTS [RUNTIME…]

INPUTS is a folder of a few images, or a text file. The plain loop prepares them itself, with the
model's own processor. At batch 1, the two take turns of whole passes, in the order A, B, B, A.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from cellbench.analysis.intervals import mean_ratio
from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix

PROCESS = """
import json, pathlib, numpy, PIL.Image, torch, transformers
config, source = json.loads(pathlib.Path(folder, "config.json").read_text()), pathlib.Path(source)
images = [PIL.Image.open(file).convert("RGB") for file in sorted(source.glob("*"))]
if "pretrained_cfg" in config:
    import timm
    model = timm.create_model("local-dir:" + folder, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    inputs = [{"x": transform(image)[None]} for image in images]
else:
    model = getattr(transformers, config["architectures"][0]).from_pretrained(folder)
    kind = transformers.AutoImageProcessor if images else transformers.AutoTokenizer
    processor = kind.from_pretrained(folder)
    items = images or source.read_text().splitlines()
    inputs = [dict(processor(item, return_tensors="pt")) for item in items]
    names = ["pixel_values"] if images else ["input_ids", "attention_mask", "token_type_ids"]
    names = names[: 2 + hasattr(model.config, "type_vocab_size")]
    inputs = [{name: one[name] for name in names} for one in inputs]
arrays = [[value.numpy() for value in one.values()] for one in inputs]
"""
TORCH = """
torch.set_num_threads(threads)
{}
mode = torch.inference_mode()
mode.__enter__()
steps = [lambda one=one: model(**one) for one in inputs]
"""
CHANNELS_LAST = """
if images:
    model = model.to(memory_format=torch.channels_last)
    inputs = [{k: v.to(memory_format=torch.channels_last) for k, v in x.items()} for x in inputs]
"""
ONNX_RUNTIME = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
session = onnxruntime.InferenceSession(served, options, providers=["CPUExecutionProvider"])
feeds = [dict(zip([taken.name for taken in session.get_inputs()], one)) for one in arrays]
steps = [lambda feed=feed: session.run(None, feed) for feed in feeds]
"""
SET_UPS = {
    "torch": TORCH.format(CHANNELS_LAST),
    "torch_compile": TORCH.format("model = torch.compile(model)"),
    "onnxruntime": ONNX_RUNTIME,
    "onnxruntime_int8": ONNX_RUNTIME,
    "openvino": """
import openvino
core = openvino.Core()
network = core.read_model(served)
network.reshape(dict(enumerate([*x.shape] if images else [1, -1] for x in arrays[0])))
hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
compiled = core.compile_model(network, "CPU", hints)
steps = [lambda one=one: compiled(one) for one in arrays]
""",
}
PLAIN_LOOP = """
import sys, time
for _ in sys.stdin:
    started = time.perf_counter()
    for step in steps:
        step()
    print((time.perf_counter() - started) / len(steps), flush=True)
"""
OWN_LOOP = """
import sys
from unittest.mock import Mock
from cellbench.suite import StepPlan, TailPlan, time_latencies
from cellbench.suites.inference.measure import Feeder
from cellbench.suites.inference.runtimes.interface import Setup, runtime_class
batches = Setup(**setup).batches()
feeder = Feeder(runtime_class(name)(Setup(**setup), batches), batches)
plan = StepPlan(0, 1, steps_in_a_pass=len(batches), rewind=feeder.rewind)
reporter = Mock(company="alone", turn=None, running_seconds=lambda: 0, between_steps=lambda: None)
for _ in sys.stdin:
    found, _ = time_latencies(feeder.step, plan, TailPlan(1, 0, 0), reporter, 1, feeder.make_ready)
    print(1 / found["throughput"], flush=True)
"""
# The runtimes would otherwise report each start to their makers.
ENV = {**os.environ, "CI": "true", "ORT_DISABLE_TELEMETRY": "1", "TORCHINDUCTOR_FREEZING": "1"}


@contextmanager
def looping(code):
    """Gives a function for a turn. Between turns it is stopped, or its threads would spin."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENV}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:

        def turn_seconds():
            process.send_signal(signal.SIGCONT)
            print(file=process.stdin, flush=True)
            seconds = float(process.stdout.readline())
            process.send_signal(signal.SIGSTOP)
            return seconds

        try:
            turn_seconds()
            yield turn_seconds
        finally:
            process.kill()


def compare(name, rounds, model, source):
    section = {"recipes": {"m": {"model": model, "inputs": source}}, "implementations": name}
    overrides = ("device=cpu", f"inference={json.dumps(section)}")
    family = load_matrix(ConfigArguments((), overrides)).family("inference")
    setup = family.assignment(family.cells()[0], family.prepare())["setup"]
    known = {"name": name, "setup": setup, "folder": setup["model"]["path"], "source": source}
    given = "".join(f"{key} = {value!r}\n" for key, value in (setup | known).items())
    plain_code = given + PROCESS + SET_UPS[name] + PLAIN_LOOP
    with looping(given + OWN_LOOP) as own, looping(plain_code) as plain:
        turns = [[turn() for turn in (own, plain, plain, own)] for _ in range(rounds)]
    mean, low, high = mean_ratio([(a + d) / (b + c) for a, b, c, d in turns])
    print(f"{model} {name} ÷ a plain loop: {mean:.3f} ({low:.3f} to {high:.3f})", flush=True)


if __name__ == "__main__":
    count, model, inputs, *names = sys.argv[1:]
    inputs = str(Path(inputs).absolute())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for runtime in names or SET_UPS:
            compare(runtime, int(count), model, inputs)
