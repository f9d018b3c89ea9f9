"""How soon `cellbench against` decides, and how often rightly.

python benchmarks/verdicts.py hundred RUNS asv|pytest [EVERY]   steps from 100 ns to 10 ms
python benchmarks/verdicts.py harmless RUNS                     every other run beside a busy loop
python benchmarks/verdicts.py slower RUNS                       one of 20 does 10% more work
python benchmarks/verdicts.py fine RUNS                         2% more work, at a tolerance of 1%

To run another clone's code, put its workflow/scripts on PYTHONPATH.
"""

import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter

from commits import PROJECT, cellbench, commit

# The statement that each kind of function repeats, and about how many nanoseconds it takes.
KINDS = [
    ("total = (total + number * number) % 1009", 50),
    ("total = len(str(number).zfill(8).upper())", 130),
    ("total = Point(number, total).norm() % 7", 280),
    ("total = {'a': number, 'b': total}.get('a')", 110),
    ("total = sorted((number, 3, total, 5))[1]", 190),
]
HEAD = """
class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def norm(self):
        return abs(self.x) + abs(self.y)
"""
FUNCTION = "\ndef work{}():\n    total = 0\n    for number in range({}):\n        {}\n"
SUITES = {
    "asv": ("benchmarks/b.py", "def time_work{0}():\n    mylib.work{0}()\n"),
    "pytest": ("tests/test_b.py", "def test_work{0}(benchmark):\n    benchmark(mylib.work{0})\n"),
}


def library(steps_ns, more={}):  # noqa: B006 (it is only read)
    functions = []
    for at, step_ns in steps_ns.items():
        statement, each_ns = KINDS[at % len(KINDS)]
        count = round((step_ns - 100) / each_ns * more.get(at, 1))
        functions.append(FUNCTION.format(at, count, statement))
    return HEAD + "".join(functions)


def harmless_edit(run):
    """Functions, classes and constants that no benchmark uses. They move what comes after them."""
    draw = random.Random(run)
    kinds = ["def unused{0}(x):\n    return [x] * {1}\n", "class Unused{0}:\n    size = {1}\n"]
    kinds += ["UNUSED{0} = [str(n) for n in range({1})]\n"]
    return "".join(
        draw.choice(kinds).format(at, draw.randrange(200)) for at in range(draw.randint(1, 6))
    )


def judge(run, steps_ns, form="asv", more={}, flags=()):  # noqa: B006
    file, benchmark = SUITES[form]
    files = {
        "pyproject.toml": PROJECT + '[tool.setuptools]\npy-modules = ["mylib"]\n',
        file: "import mylib\n" + "".join(map(benchmark.format, steps_ns)),
    }
    with tempfile.TemporaryDirectory() as folder:
        commit(folder, {**files, "mylib.py": library(steps_ns)})
        commit(folder, {"mylib.py": harmless_edit(run) + library(steps_ns, more)})
        checks = cellbench(folder, "against", "HEAD~1", *flags)
    timed = [check for check in checks if check["name"] == "wall_time"]
    slower = {c["benchmark"].split("/")[2] for c in checks if c["outcome"] == "regression"}
    seeds = sum(check["figures"].get("seeds", 0) for check in timed)
    outcomes = dict(Counter(check["outcome"] for check in timed))
    print(f"{outcomes} from {seeds} seeds; slower: {sorted(slower)}", flush=True)


def spread(count, least_ns, most_ns):
    return {at: least_ns * (most_ns / least_ns) ** (at / (count - 1)) for at in range(count)}


def hundred(run, form, every="1"):
    steps_ns = spread(100, 100, 1e7)
    # One of each stretch, and of each kind in turn.
    chosen = [at + at // int(every) % int(every) for at in range(0, 100, int(every))]
    judge(run, {at: steps_ns[at] for at in chosen}, form)


def come_and_go():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    spells = random.Random(0)
    while True:
        end = time.monotonic() + spells.uniform(0.1, 3)
        while time.monotonic() < end:
            pass
        time.sleep(spells.uniform(0.1, 3))


def harmless(run):
    busy = multiprocessing.Process(target=come_and_go, daemon=True)
    if run % 2:
        print("busy", end=" ")
        busy.start()
    judge(run, spread(20, 1e3, 5e6))
    if run % 2:
        busy.kill()


def slower(run):
    print(f"work{10 + run % 10} is slower;", end=" ")
    judge(run, spread(20, 1e3, 5e6), more={10 + run % 10: 1.1})


def fine(run):
    judge(run, {0: 1e6}, more={0: 1.02}, flags=["--tolerance", "0.01"])


if __name__ == "__main__":
    for number in range(int(sys.argv[2])):
        globals()[sys.argv[1]](number, *sys.argv[3:])
