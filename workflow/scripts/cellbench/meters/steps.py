"""Takes one process through many untimed steps. A crash or a hang costs only its own step."""

from typing import IO

from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.meters import process
from cellbench.meters.observe import CellFailed, messages

_MOST_FAULTS_IN_A_ROW = 3


def run_steps(
    program: Program,
    assignment: Json,
    steps: list[Json],
    gpu_uuid: str | None,
    log: IO[bytes],
    lock_descriptor: int,
    timeout_seconds: float,
) -> list[Json]:
    """One outcome for each step: what the process reported, or an `error`."""
    outcomes: list[Json] = []
    faults_in_a_row = 0
    while left := steps[len(outcomes) :]:
        has_imported = False
        try:
            with process.start(program, gpu_uuid, log, lock_descriptor) as child:
                for message in messages(child, {**assignment, "steps": left}, timeout_seconds):
                    has_imported |= message["event"] == "imports_done"
                    if message["event"] == "step_done":
                        outcomes.append(message["outcome"])
                        faults_in_a_row = 0
                    if len(outcomes) == len(steps):
                        break
        except CellFailed as fault:
            outcomes.append({"error": str(fault)})
            faults_in_a_row += 1
            if not has_imported or faults_in_a_row == _MOST_FAULTS_IN_A_ROW:
                outcomes += [{"error": f"not tried, after: {fault}"}] * (len(steps) - len(outcomes))
    return outcomes
