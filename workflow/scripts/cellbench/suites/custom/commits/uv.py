"""Runs uv, and tells why it failed."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.core.errors import BadInput
from cellbench.identity.trees import outside_a_git_hook
from cellbench.storage.extras import install_command

_FOREIGN = ("VIRTUAL_ENV", "PYTHONPATH", "UV_PYTHON", "UV_PROJECT", "UV_LOCKED")
_NO_NETWORK = "dns error|Could not resolve host|Request failed after|Network is unreachable"
# The first that fits the log.
_REMEDIES = {
    _NO_NETWORK: "It could not download something. Check the network, and your index",
    r"(depends on|requires) Python ?[<>=~]": "Choose another Python with --python",
    r"No solution found|[Cc]onflicting URLs": (
        "Its requirements cannot all be met. Mend them, or choose others with --group"
    ),
    r"Python\.h|command '[\w/+-]+' failed: No such file|[Rr]ust compiler|linker .* not found": (
        "Install the compiler and the headers that it needs"
    ),
    r"Failed to parse|(Error|Couldn't) pars|(Distribution|File) not found": "Mend that file",
    r"": "Mend its build, or give another commit",
}
# A compiler's first error is the cause, and Python's last.
_CAUSES = (
    (rf"(?m)^.*({_NO_NETWORK}).*", 0),
    (r"(?m)^.*:\d+(:\d+)?: .*error\b.*", 0),
    (r"(?m)^ *[\w.]*(Error|Exception): (?!Command ).*", -1),
    (r"(?m)^ +(error|fatal)(\[\w+\])?: .*", 0),
)
_MOST_CHARACTERS = 400


class BuildFailed(BadInput):
    """Of one commit."""


@dataclass(frozen=True)
class Uv:
    title: str  # of the commit
    log: Path
    variables: dict[str, str] = field(default_factory=dict)

    def __call__(self, folder: Path, *words: str) -> str:
        done = run_uv(folder, words, self.variables)
        with self.log.open("a", errors="backslashreplace") as log:
            log.write(f"$ uv {' '.join(words)}\n{done.stderr}")
        if done.returncode:
            remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, done.stderr))
            clone = f"{self.log.parent.with_suffix('')}/tree/"  # its files are the user's
            raise BuildFailed(
                f"{self.title} does not build:\n    {cause_in(done.stderr.replace(clone, ''))}\n"
                f"{remedy}. The log is {self.log}"
            )
        return done.stdout


def run_uv(
    folder: Path, words: tuple[str, ...], variables: dict[str, str]
) -> "subprocess.CompletedProcess[str]":
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if not uv:
        command = install_command(sys.executable, "uv")
        raise BadInput(f"uv builds the commits. Install it with: {command}")
    inherited = {k: v for k, v in outside_a_git_hook().items() if k not in _FOREIGN}
    return subprocess.run(
        [uv, *words],
        cwd=folder,
        env={**inherited, "NO_COLOR": "1", "UV_NO_WRAP": "1", **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,  # a full disk would not take the words that tell of it
        text=True,
        errors="replace",
    )


def cause_in(log: str) -> str:
    for sign, at in _CAUSES:
        if lines := [match[0] for match in re.finditer(sign, log)]:
            return lines[at].strip()[:_MOST_CHARACTERS]
    own = re.split(r"(?m)^(?:error:|\s*×) ", log)[-1]
    return " ".join(own.partition("hint:")[0].split())[:_MOST_CHARACTERS] or "no output"


def find_python(request: str, folder: Path) -> str | None:
    """One that is installed, or that uv can download."""
    # uv does not see those that pyenv has not made active.
    hidden = Path(os.environ.get("PYENV_ROOT") or os.devnull).glob("versions/*/bin")
    path = {"PATH": os.pathsep.join([*os.get_exec_path(), *map(str, sorted(hidden))])}
    find = ("python", "find", "--no-project", "--system", request)
    if (found := run_uv(folder, find, path)).returncode:
        run_uv(folder, ("python", "install", "--no-bin", request), {})
        found = run_uv(folder, find, path)
    return None if found.returncode else found.stdout.strip()
