"""cellbench's rates and divergence, against llama.cpp's own programs and a plain `generate` loop.

    python benchmarks/generation.py ROUNDS MODEL TEXT_FILE

llama-bench and llama-perplexity must be on the PATH, built from the same llama.cpp as the extra.
Each round starts fresh processes, in the order A, B, B, A. The text needs 1,024 tokens or more.
"""

import io
import json
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from cellbench.analysis.intervals import mean_ratio
from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from cellbench.suites.inference.generation import divergence
from cellbench.suites.inference.generation.engines.interface import engine_class

NEW_TOKENS, REQUESTS = 32, 3
OWN = """
import json, sys
from unittest.mock import Mock
from cellbench.suites.inference.generation.measure import main
reporter = Mock(company="alone", turn=None, running_seconds=lambda: 0, still_working=lambda: None)
found = main({**json.load(sys.stdin), "seconds": 0}, reporter)["metrics"]
print(found["first_token_time"] / 1e3, found["token_time"] / 1e3)
"""
PLAIN = """
import json, statistics, sys, time, torch, transformers
job = json.load(sys.stdin)
torch.set_num_threads(job["setup"]["threads"])
model = transformers.AutoModelForCausalLM.from_pretrained(job["setup"]["path"], dtype="float32")
def seconds(count):
    ids, started = torch.randint(100, 400, (1, job["prompt_tokens"])), time.perf_counter()
    with torch.inference_mode():
        model.generate(ids, max_new_tokens=count, min_new_tokens=count, do_sample=False)
    return time.perf_counter() - started
count = job["new_tokens"]
seconds(count)
firsts, wholes = zip(*((seconds(1), seconds(count)) for _ in range(job["steps"])))
print(statistics.median(firsts), (sum(wholes) - sum(firsts)) / job["steps"] / (count - 1))
"""


def run(*words, text=None):
    words = list(map(str, words))
    return subprocess.run(words, input=text, capture_output=True, text=True, check=True)


def in_python(code, job):
    return list(map(float, run(sys.executable, "-c", code, text=json.dumps(job)).stdout.split()))


def llama_bench(job):
    """The seconds of a prompt, and of each token after it."""
    words = ["llama-bench", "-m", job["setup"]["path"], "-t", job["setup"]["threads"], "-o", "json"]
    depth, count = job["prompt_tokens"], NEW_TOKENS - 1
    [prompt], [after] = (
        json.loads(run(*words, "-r", REQUESTS, *own).stdout)
        for own in (["-p", depth, "-n", 0], ["-p", 0, "-n", count, "-d", depth])
    )
    return np.median(prompt["samples_ns"]) / 1e9, after["avg_ns"] / 1e9 / count


def compare_rates(name, job, rounds):
    own = lambda: in_python(OWN, job)  # noqa: E731
    other = lambda: llama_bench(job) if "llama" in name else in_python(PLAIN, job)  # noqa: E731
    a, b, c, d = np.array(
        [[turn() for turn in (own, other, other, own)] for _ in range(rounds)]
    ).T.swapaxes(0, 1)
    words = [
        "{} {:.3f} ({:.3f} to {:.3f})".format(what, *mean_ratio(ratios))
        for what, ratios in zip(("prompt", "generation"), (b + c) / (a + d), strict=True)
    ]
    print(f"{name} at {job['prompt_tokens']}, our rate ÷ theirs:", ", ".join(words), flush=True)


def compare_divergence(base, setups, text):
    """llama-perplexity judges the second half of each chunk of its text."""
    words = ["llama-perplexity", "-c", 256, "--chunks", 4, "--kl-divergence-base", "base.bin"]
    run(*words, "-m", base["path"], "-f", text)
    new_engine = lambda own: engine_class("llama_engine")(**own, batch=1, context_tokens=256)  # noqa: E731
    chunks = np.fromfile("base.bin", np.int32, 1024, offset=20).reshape(4, 256).tolist()
    passages, file = [{"prompt": one[:129], "reply": one[129:]} for one in chunks], io.BytesIO()
    reference = new_engine(base)
    for one in passages:
        reply = iter(one["reply"])
        reference.follow(one["prompt"], 127, lambda x, r=reply: divergence.keep(x, file) or next(r))
    for name, setup in setups.items():
        file.seek(0)
        own = divergence.compare(new_engine(setup), passages, len(file.getbuffer()) // 1016, file)
        said = run(*words, "-m", setup["path"], "--kl-divergence")
        theirs = re.findall(r"(?:Mean +KLD|Same top p): +(.*)", said.stdout + said.stderr)
        mean, top = sum(own["sums"]) / 508, own["same_tops"] / 508
        print(f"{name}: divergence {mean:.5f}, top token {top:.1%}; theirs {theirs}", flush=True)


def main(rounds, model, text):
    rows = ["llama_cpp_f16", "llama_cpp_q8_0", "llama_cpp_q4_k_m", "transformers_fp32"]
    section = {"recipes": {"m": model}, "implementations": rows, "prompt_tokens": [128, 512]}
    overrides = ("device=cpu", f"generation={json.dumps(section)}")
    family = load_matrix(ConfigArguments((), overrides)).family("generation")
    jobs = [(cell.row[0], family.assignment(cell, None) | {"batch": 1}) for cell in family.cells()]
    setups = {name: job["setup"] for name, job in jobs}
    compare_divergence(setups[rows[0]], {name: setups[name] for name in rows[1:3]}, text)
    for name, job in jobs:
        if name in rows[1::2]:
            compare_rates(name, job, rounds)


if __name__ == "__main__":
    arguments = int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(*arguments)
