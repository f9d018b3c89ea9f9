"""A user's folder, and the `snakemake` and `cellbench` commands in it."""

import io
import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import yaml

from cellbench import WORKFLOW_ROOT, cli

BIN = Path(sys.executable).parent
TINY = {
    "device": "cpu",
    "busy_limit": 1,  # other tests run beside this one
    "rgb": {
        "limit": 6,
        "implementations": ["pillow_cpu"],
        "recipes": ["HorizontalFlip"],
        "seeds": [1],
        "batch": [2],
        "workers": 1,
        "prefetch": 1,
        "size": 32,
    },
}
_TESTS = str(Path(__file__).parents[1])
MEASURE = [
    sys.executable,
    "-c",
    f"import sys; sys.path.append({_TESTS!r}); import support.jobs; support.jobs.measure()",
]
ON_SLURM = [
    *("--profile", str(WORKFLOW_ROOT / "profiles" / "slurm")),
    *("--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1"),
]
CONFIGURED = ("check", "status", "retire", "baseline")
GRAY_BACKEND = """
    import numpy as np

    def build(context):
        return lambda path: np.full((context.size, context.size, 3), 128, np.uint8)
"""


class Project:
    def __init__(self, root):
        self.root = root
        self.results = root / "results"
        root.mkdir()
        self.configure()

    def configure(self, rgb=None, **shared):
        config = {**TINY, **shared, "rgb": {**TINY["rgb"], **(rgb or {})}}
        self.write("my.yaml", yaml.safe_dump(config))

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def snakemake_command(self, *words):
        start = [BIN / "snakemake", "-s", WORKFLOW_ROOT / "Snakefile", "--cores", "1"]
        return [*map(str, start), *words, "--configfile", "my.yaml"]

    def snakemake(self, *words, ok=True, env=None):
        return self.run(self.snakemake_command(*words), 0 if ok else None, env)

    def start_snakemake(self, *words, env=None):
        return self.start(self.snakemake_command(*words), env)

    def start(self, command, env=None):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def cellbench(self, *words, status=0, env=None):
        """All that it printed. Only an `env` needs a process of its own."""
        words = [*words, *(["--configfile", "my.yaml"] if words[0] in CONFIGURED else [])]
        if env:
            return self.run([BIN / "cellbench", *words], status, env)
        return self._call(words, status, printed := io.StringIO(), printed)

    def _call(self, words, status, output, errors):
        with (
            chdir(self.root),
            patch.object(sys, "argv", ["cellbench", *map(str, words)]),
            redirect_stdout(output),
            redirect_stderr(errors),
        ):
            try:
                cli.main()
                found = 0
            except SystemExit as end:
                found = end.code
        assert found == status and "Traceback" not in errors.getvalue(), errors.getvalue()
        return output.getvalue()

    def measure(self):
        """The config's cells, by the jobs of a run but without Snakemake."""
        from support.jobs import measure  # late: it brings pandas, which many tests do not need

        with chdir(self.root):
            return measure()

    def measure_under(self, env):
        """In a process of its own, as the fake NVML needs. All that it printed."""
        return self.run(MEASURE, 0, env)

    def run(self, command, status, env=None):
        """All that it printed. A status of None stands for any failure."""
        done = subprocess.run(
            command,
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert done.returncode != 0 if status is None else done.returncode == status, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def status(self):
        words = ["status", "--json", "--configfile", "my.yaml"]
        return json.loads(self._call(words, 0, io.StringIO(), io.StringIO()))

    def cells(self):
        """Each stored cell's bytes and modification time, by its path from the project."""
        return {
            str(path.relative_to(self.root)): (path.read_bytes(), path.stat().st_mtime_ns)
            for path in sorted(self.results.glob("*/*/*/seed*/batch*.json"))
        }

    def record(self, path):
        return json.loads((self.root / path).read_bytes())

    def commit(self):
        commit_all(self.root)


def cell_path(implementation="pillow_cpu", recipe="HorizontalFlip", seed=1, batch=2):
    return f"results/rgb/{implementation}/{recipe}/seed{seed}/batch{batch}.json"


def commit_all(folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "-A"], [*identity, "commit", "--no-gpg-sign", "-m", "all"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
