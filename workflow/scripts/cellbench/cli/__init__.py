"""The `cellbench` command."""

import atexit
import gc

from cellbench.core.errors import escape_unprintable_output, exit_on_error


def main() -> None:
    atexit.register(gc.freeze)  # or the exit would search all the imports for garbage
    with exit_on_error():
        escape_unprintable_output()
        # Imported here, so that not even a broken installation exits with 1.
        from cellbench.cli.parser import run_command

        run_command()
