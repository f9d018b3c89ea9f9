"""What a family asks of the meters for one cell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Demands:
    required_metrics: list[str]  # without one of them, a cell is diagnostic; the first is shown
    steady_clocks: bool = False  # whether a GPU's clocks must hold
    settle_seconds: float = 0  # a pause before the process starts
    time_limit_seconds: float | None = None  # for the whole process, in place of timeout_seconds
    gpus: int = 1  # on CUDA; 0 for all that are visible
    # An attempt of a capacity search: running out of memory is a finding, and speed is none.
    is_attempt: bool = False
    memory_cap_mib: int | None = None  # reaching it on the host counts as running out
    # Names a kind of cell that times nothing. Only its own readings are kept, it is in no summary
    # and no pair, and it is always diagnostic.
    aside: str = ""
    takes_turns: bool = True  # whether it has whole steps, which `time_steps` times
    cluster_job: str = ""  # a family's cells with one such name share a node
    runs_alone: bool = False  # never alive beside another row, nor beside a pair's other side
    runs_a_copy: bool = False  # its spec names its code, whatever state the working folder is in
    seeds_read_alike: bool = False  # whether each seed reads the same files
    fails_with: str = ""  # if a family's first cell of this name fails, the rest are not tried
    # One process serves a seed's cells of this name. It is told the others' assignments as
    # `sharers`, and gives their findings under that key.
    shares_launch: str = ""
    turn_seconds: float = 0.015  # among rivals; longer for work whose threads are slow to resume
    works_in_silence: bool = False  # whether it is taken to be alive while it uses the processor
    nodes: int = 1  # of a cluster, each with its `gpus`; the measuring process starts on the first

    @property
    def is_timed(self) -> bool:
        """Only such a cell is ranked or paired."""
        return not (self.is_attempt or self.aside)
