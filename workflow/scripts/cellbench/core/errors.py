"""Errors that a user reads, and the exit status of each."""

import difflib
import io
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_LISTED = 8


class CellbenchError(Exception):
    """Says what is wrong, where, and what to do. Shown without a traceback."""

    exit_status = 4


class BadInput(CellbenchError):
    """The config, data or request cannot be used as it stands."""

    exit_status = 2


class GateFailed(CellbenchError):
    """The work was done, and its finding is a failure."""

    exit_status = 1


class Unconfirmed(CellbenchError):
    """The work was done, and it decides nothing."""

    exit_status = 3


def escape_unprintable_output() -> None:
    """What the locale lacks is printed by its name, such as \\N{EN DASH}."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="namereplace")


def say(text: str) -> None:
    from cellbench.core.secrets import mask  # late: every measuring process imports this module

    print(f"{mask(text)}\n", end="", file=sys.stderr, flush=True)  # one write, as threads speak too


def refuse(problems: list[str]) -> None:
    if problems:
        raise BadInput("\ncellbench: ".join(problems))


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the known names nearest to a wrong one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    if nearest:
        return f"Did you mean {' or '.join(by_folded[match] for match in nearest)}?"
    return f"Choose from: {', '.join(by_folded.values()) or 'nothing'}."


def indented_list(lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    return "\n".join(f"  {line}" for line in [*lines[:_LISTED], *more])


def describe_os_error(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"


@contextmanager
def exit_on_error(log_folder: Path | None = None) -> Iterator[None]:
    """End the process with one message, and the error's own exit status.

    Python's own status for an exception is 1, which here would mean a regression.
    """
    try:
        yield
    except CellbenchError as error:
        say(f"cellbench: {error}")
        sys.exit(error.exit_status)
    except BrokenPipeError:
        sys.exit(CellbenchError.exit_status)
    except OSError as error:
        say(
            f"cellbench: {describe_os_error(error)}. "
            "Stored cells are intact: mend this and run the same command again."
        )
        sys.exit(CellbenchError.exit_status)
    except KeyboardInterrupt as interruption:
        sys.exit(getattr(interruption, "exit_status", 130))
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        summary = " ".join("".join(traceback.format_exception_only(error)).split())[:300]
        say(
            f"cellbench: it stopped on an error that it did not expect: {summary}. Stored cells "
            f"are intact. Please report it, with the traceback{_keep_traceback(log_folder)}"
        )
        sys.exit(CellbenchError.exit_status)


def _keep_traceback(folder: Path | None) -> str:
    """The end of a sentence that says where it is."""
    import tempfile  # late: every measuring process imports this module

    from cellbench.core.secrets import mask

    text = mask(traceback.format_exc())
    try:
        with tempfile.NamedTemporaryFile(
            prefix="cellbench-traceback-", suffix=".txt", dir=folder, delete=False
        ) as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError:
        return f":\n{text}"
    return f" in {file.name}"
