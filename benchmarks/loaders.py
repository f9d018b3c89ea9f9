"""Holds image rows against plain loops.

.venv/bin/python benchmarks/loaders.py code FOLDER     a printed file ÷ its cell's pipeline
.venv/bin/python benchmarks/loaders.py share FOLDER    a cell's share, and a hand-written loop's
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.analysis.intervals import mean_ratio

LIBRARIES = ["pillow_cpu", "torchvision_cpu", "kornia_cpu", "albumentationsx_cpu"]
CODE_STARTS, CODE_ROUNDS, SHARE_SEEDS = 5, 4, 3
TURNS = """
import sys, time
for _ in sys.stdin:
    started = time.perf_counter()
    count = sum(len(next(batches)) for _ in range(8))
    print((time.perf_counter() - started) / count, flush=True)
"""
PRINTED = """
import itertools, torch
from printed import loader
torch.set_num_threads(1)
batches = (images for _ in itertools.count() for images, _ in loader)
"""
CELL = """
from pathlib import Path
from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from cellbench.suites.augment import measure
family = load_matrix(ConfigArguments((), {overrides!r})).family("rgb")
given = family.assignment(family.cells()[0], family.prepare())
backend = measure.Backend(**given["backend"])
context = measure.Context.from_json(given["context"] | dict(seed=0))
files = measure.reading_order(measure.read_manifest(Path(given["manifest"])).files, 0, 10**5)
measure.set_up(context)
batches = measure.open_batches(backend, context, files, [], [])
"""
# Its cost is known: a wait, as for a GPU, or as long on a core.
MODEL = """
import time, torch
class Known(torch.nn.Linear):
    def forward(self, images):
        {cost}
        return super().forward(images[:, :, 0, 0])
def build(context):
    return Known(3, 10)
"""
COSTS = {
    "waits": "time.sleep(0.04)",
    "computes": "end = time.thread_time() + 0.04\n        while time.thread_time() < end: pass",
}
HAND_WRITTEN = """
import itertools, sys, time, torch
from torchvision import datasets, io, transforms
from torchvision.transforms import v2
from model import build
folder, name = sys.argv[1:]
torch.set_num_threads(1)
mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
if name == "imagefolder":
    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
    steps += [transforms.ToTensor(), transforms.Normalize(mean.flatten(), std.flatten())]
    data = datasets.ImageFolder(folder, transforms.Compose(steps))
else:
    steps = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
    data = datasets.ImageFolder(folder, steps, loader=lambda path: io.decode_image(path, "RGB"))
sampler = torch.utils.data.RandomSampler(data, num_samples=10**5)
model = build(None)
optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
def step_seconds(batches, count):
    started = time.perf_counter()
    for images, labels in itertools.islice(batches, count):
        if images.dtype == torch.uint8:
            images = images.float().sub_(255 * mean).div_(255 * std)
        torch.nn.functional.cross_entropy(model(images), labels % 10).backward()
        optimizer.step()
        optimizer.zero_grad()
    return (time.perf_counter() - started) / count
resident = itertools.repeat((torch.randn(32, 3, 224, 224), torch.zeros(32, dtype=torch.long)))
step_seconds(resident, 2)
alone = step_seconds(resident, 20)
fed = iter(torch.utils.data.DataLoader(data, 32, sampler=sampler, num_workers=2))
step_seconds(fed, 6)
print(alone / step_seconds(fed, 60))
"""


def measure(folder, name, seed=0, **more):
    """The cell's path, and the config that gave it."""
    rgb = {"data": folder, "recipes": "CropAndFlip", "implementations": name, "seeds": seed}
    overrides = ("device=cpu", "on_stale=retire", f"rgb={json.dumps(rgb | more)}")
    cell = f"results/rgb/{name}/CropAndFlip/seed{seed}/batch32.json"
    command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW_ROOT / "Snakefile", "-c1", cell]
    subprocess.run([*command, "--config", *overrides], check=True, capture_output=True)
    return cell, overrides


@contextmanager
def looping(code):
    """Gives a function for a turn. Between turns its workers are stopped too."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], process_group=0, **pipes) as process:

        def turn_seconds():
            os.killpg(process.pid, signal.SIGCONT)
            print(file=process.stdin, flush=True)
            seconds = float(process.stdout.readline())
            os.killpg(process.pid, signal.SIGSTOP)
            return seconds

        try:
            turn_seconds()
            yield turn_seconds
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def code(folder):
    for name in LIBRARIES:
        cell, overrides = measure(folder, name)
        printer = [Path(sys.executable).with_name("cellbench"), "code", cell]
        Path("printed.py").write_bytes(subprocess.check_output(printer))
        own_code = CELL.format(overrides=overrides) + TURNS
        ratios = []
        for _ in range(CODE_STARTS):  # each process has luck of its own
            with looping(own_code) as own, looping(PRINTED + TURNS) as printed:
                order = (own, printed, printed, own) * CODE_ROUNDS
                turns = [(turn, turn()) for turn in order]
            sums = [sum(time for turn, time in turns if turn is side) for side in (own, printed)]
            ratios.append(sums[0] / sums[1])
        mean, low, high = mean_ratio(ratios)
        print(f"{name}: {mean:.3f} ({low:.3f} to {high:.3f})", flush=True)


def share(folder):
    for kind, cost in COSTS.items():
        Path(f"{kind}.py").write_text(MODEL.format(cost=cost))
        for name in ("imagefolder", "torchvision_cpu"):
            own, plain = [], []
            for seed in range(SHARE_SEEDS):
                cell, _ = measure(folder, name, seed, consumer=f"{kind}.py:build")
                own.append(json.loads(Path(cell).read_bytes())["metrics"]["share_of_step"]["value"])
                loop = HAND_WRITTEN.replace("from model", f"from {kind}")
                command = [sys.executable, "-Wignore", "-c", loop, folder, name]
                plain.append(float(subprocess.check_output(command)))
            for label, shares in ("cellbench", own), ("by hand", plain):
                each = ", ".join(f"{one:.1%}" for one in shares)
                print(f"{kind}, {name}, {label}: {statistics.mean(shares):.1%} ({each})")


if __name__ == "__main__":
    part, images = sys.argv[1], str(Path(sys.argv[2]).absolute())
    with tempfile.TemporaryDirectory() as work, chdir(work):
        {"code": code, "share": share}[part](images)
