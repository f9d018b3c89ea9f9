"""A user's git repository with a small library in it."""

import hashlib
import subprocess
import textwrap

PROJECT = """
    [project]
    name = "mylib"
    version = "1"
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
"""


class Repository:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        options = ["-c", "user.name=tests", "-c", "user.email=tests@localhost"]
        options += ["-c", "protocol.file.allow=always", "-c", "gc.auto=0"]
        return subprocess.check_output(["git", *options, *words], cwd=self.root, text=True).strip()

    def write(self, files):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))

    def commit(self, files, subject="A change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def fingerprint(self):
        """Of every file and folder but the results, .git included."""
        found = {}
        for path in self.root.rglob("*"):
            if ".cellbench" not in path.relative_to(self.root).parts:
                found[path] = path.is_file() and (
                    hashlib.sha256(path.read_bytes()).digest(),
                    path.stat().st_mtime_ns,
                )
        return found
