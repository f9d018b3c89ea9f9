"""A target's flags: XLA's own, which it is handed, and the runner's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from cellbench.core.errors import suggest

ARGUMENT_MODES = (
    "use_random_inputs",
    "use_shared_random_inputs",
    "use_zeros_as_input",
    "use_device_id_as_input",
)


@dataclass(frozen=True)
class Flags:
    xla: list[str] = field(default_factory=list)
    runner: dict[str, int | str] = field(default_factory=dict)


def whole_number(text: object, lowest: int, highest: int) -> int:
    try:
        number = float(str(text))
    except ValueError:
        number = -1
    if not (lowest <= number <= highest and number == int(number)):
        raise ValueError(f"give a whole number from {lowest} to {highest:,}")
    return int(number)


def _argument_mode(text: str) -> str:
    if text not in ARGUMENT_MODES:
        raise ValueError(f"choose from {', '.join(ARGUMENT_MODES)}")
    return text


_RUNNER_FLAGS: dict[str, Callable[[str], int | str]] = {
    "--num_repeats": lambda text: whole_number(text, 1, 100_000),
    "--hlo_argument_mode": _argument_mode,
    "--random_seed": lambda text: whole_number(text, 0, 2**32 - 1),
    "--num_replicas": lambda text: whole_number(text, 1, 4096),
    "--num_partitions": lambda text: whole_number(text, 1, 4096),
    "--while_execution_count": lambda text: whole_number(text, 0, 10**9),
}


def add_flag(flags: Flags, text: str) -> None:
    """Raises ValueError with a sentence. Only XLA knows its own flags, so it checks those."""
    for flag in re.split(r"\s+(?=--)", text.strip()):
        name, value = (*re.split(r"=|\s+", flag, maxsplit=1), "")[:2]
        if re.fullmatch(r"--(no)?xla_\w+", name):
            quoted = f"'{value}'" if re.fullmatch(r"[^'\"].*\s.*", value) else value
            flags.xla.append(name if flag == name else f"{name}={quoted}")
        elif name in _RUNNER_FLAGS:
            try:
                flags.runner[name.removeprefix("--")] = _RUNNER_FLAGS[name](value)
            except ValueError as error:
                raise ValueError(f"{flag} will not do: {error}.") from None
        elif name == "--run_single_shard_id":
            raise ValueError(f"{name} runs one shard of a program alone, which jax cannot do.")
        else:
            raise ValueError(f"unknown flag {name}. {suggest(name, _RUNNER_FLAGS)}")
