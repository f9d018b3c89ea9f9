"""The measuring process of an external engine: it launches the driver, and is not metered."""

import math
import os
import selectors
import shlex
import subprocess
import sys
import time

from cellbench.core.spec import Json
from cellbench.suites.models.external import protocol
from cellbench.worker.channel import CellFailed, Reporter

_KEPT_BYTES = 2**16
_COARSE_RATE = 100
_NEVER_VERIFIED = [
    "that its warm-up is untimed, and as long as the others'",
    "that it times whole batches only, with the device synchronised",
    "that its weights, masks, dropout and optimiser are the others'",
    "that it keeps to the precision and the threads that it was given",
]


def main(assignment: Json, reporter: Reporter) -> Json:
    setup = assignment["setup"]
    launch = protocol.Launch(
        setup["mode"], setup["device"], setup["precision"], assignment["batch"]
    )
    command = [
        *(assignment["binary"], launch.mode, *assignment["files"]),
        *map(str, (assignment["timed"], launch.batch, *assignment["options"])),
        *(launch.device, launch.precision),
    ]
    print(shlex.join(command))
    reporter.imports_done()
    started_unix = time.time()
    status, fields, last_lines = _run(command, assignment["env"], reporter)
    protocol.check_end(status, fields, last_lines)
    protocol.check_identity(fields, launch)
    rate = protocol.read_rate(fields, launch)
    marks = protocol.read_marks(fields, started_unix, time.time())
    reporter.window_marked(*marks or (None, None))
    metrics: Json = {"throughput": rate}
    if (setup["kind"], launch.mode) == ("dense", "train"):
        metrics["test_accuracy"] = protocol.read_accuracy(fields, launch)
    unprinted = [
        f"its {key}, which it does not print" for key in ("device", "mode") if key not in fields
    ]
    notes = _advice_on_window(marks[1] - marks[0], assignment) if marks else []
    notes += _short_batch(fields, launch, setup["kind"])
    return {
        "metrics": metrics,
        "samples": {"printed": fields},
        "gates": {"model": protocol.model_gate(fields, assignment["parameters"])},
        "notes": notes,
        "reasons": _doubt_of_rate(fields[protocol.rate_name(fields, launch)]),
        "threads": {"engine": setup["threads"]},
        "provenance": {
            "shape": {key: fields[key] for key in protocol.SHAPE_KEYS if key in fields},
            **({"caveat": f"uses blas={fields['blas'][:40]}"} if fields.get("blas") else {}),
            "driver_command": shlex.join(command),
            "unverified": [*unprinted, *_NEVER_VERIFIED],
        },
    }


def _short_batch(fields: protocol.Fields, launch: protocol.Launch, kind: str) -> list[str]:
    samples = protocol.read_number(fields.get("samples", "")) or 0
    if launch.mode != "train" or kind not in ("lstm", "transformer") or not samples % launch.batch:
        return []
    return [
        "OpenNN's drivers train on the last short batch, but leave it out of the rate; if this "
        f"one does, its rate is up to {samples % launch.batch / samples:.1%} low"
    ]


def _doubt_of_rate(printed: str) -> list[str]:
    if not printed.isdecimal() or (rate := int(printed)) >= _COARSE_RATE:
        return []
    return [f"its rate, {rate}, may be {1 / (rate + 1):.0%} low; make the driver print decimals"]


def _advice_on_window(seconds: float, assignment: Json) -> list[str]:
    """A driver times the epochs that it is told to, so its window cannot grow."""
    if not 0 < seconds < assignment["shortest_seconds"]:
        return []
    key = "epochs" if assignment["setup"]["mode"] == "train" else "repeats"
    enough = math.ceil(assignment["timed"] * assignment["shortest_seconds"] / seconds)
    return [f"its window of {seconds:.2f} s is short for the GPU's meters; raise {key} to {enough}"]


def _run(
    command: list[str], env: dict[str, str], reporter: Reporter
) -> tuple[int, protocol.Fields, str]:
    """Its exit status, its fields, and the end of what it printed. All goes to the log too."""
    try:
        driver = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env={**os.environ, **env}
        )
    except OSError as error:
        raise CellFailed(f"{command[0]} cannot be started: {error.strerror}") from None
    reporter.external_launched()
    assert driver.stdout and driver.stderr
    fields: protocol.Fields = {}
    tails = {driver.stdout.fileno(): b"", driver.stderr.fileno(): b""}
    unfinished = b""
    with selectors.DefaultSelector() as selector:
        for descriptor in tails:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            # A child of the driver may keep the pipes open after the driver has ended.
            has_ended = driver.poll() is not None
            ready = selector.select(0 if has_ended else 1)
            if has_ended and not ready:
                break
            for key, _events in ready:
                if not (chunk := os.read(key.fd, _KEPT_BYTES)):
                    selector.unregister(key.fd)
                sys.stdout.buffer.write(chunk)
                tails[key.fd] = (tails[key.fd] + chunk)[-_KEPT_BYTES:]
                if key.fd == driver.stdout.fileno():
                    lines, _, unfinished = (unfinished[-_KEPT_BYTES:] + chunk).rpartition(b"\n")
                    protocol.read_fields(lines.decode(errors="replace"), fields)
                reporter.still_working()
    protocol.read_fields(unfinished.decode(errors="replace"), fields)
    return driver.wait(), fields, b"\n".join(tails.values()).decode(errors="replace")
