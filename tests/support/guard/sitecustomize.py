"""Keeps the heavy libraries out of `make test-fast`.

With this folder on PYTHONPATH, every Python that a test starts runs this too.
"""

import os
import sys

HEAVY = ("snakemake", "torch", "jax")
LOG_VARIABLE = "CELLBENCH_TEST_HEAVY_IMPORTS"


class Guard:
    @staticmethod
    def find_spec(name, path=None, target=None):
        """A probe may look where a library lies. Only a real import goes on to its submodules."""
        library, _, submodule = name.partition(".")
        if library in HEAVY and submodule:
            if log := os.environ.get(LOG_VARIABLE):  # since the error may be caught
                with open(log, "a") as file:  # noqa: PTH123 (pathlib is slow to import)
                    print(library, file=file)
            raise RuntimeError(
                f"make test-fast imports no {library}. Mark the test heavy; or, if its file "
                "imports that at the top, the file: pytestmark = pytest.mark.heavy"
            )


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Guard)
