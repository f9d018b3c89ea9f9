"""Functions for the benchmarks of verdicts. WORK=1.05 makes `arithmetic` do 5% more."""

import json
import os
import re


def arithmetic(context):
    count = round(10_000 * float(os.environ.get("WORK", "1")))

    def step():
        total = 0
        for number in range(count):
            total = (total + number * number) % 1009

    return step


def serialise(context):
    rows = [{"id": row, "name": f"row {row}", "scores": [row / 7] * 4} for row in range(100)]
    return lambda: json.loads(json.dumps(rows))


def search(context):
    text, pattern = "A cell is one file, measured on 2 cores. " * 500, re.compile(r"\b\w*e\w*\b")
    return lambda: pattern.findall(text)


def matmul(context):
    import numpy as np

    matrix = np.random.default_rng(context.seed).random((256, 256), np.float32)
    return lambda: matrix @ matrix
