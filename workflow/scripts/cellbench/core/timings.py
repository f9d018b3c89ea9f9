"""The samples of a cell that cellbench itself reads. A suite may store more beside them."""

from typing import TypedDict


class StepSamples(TypedDict, total=False):
    wall_seconds: list[float]  # of one step, as the mean over a sample's
    cpu_seconds: list[float]
    steps_per_sample: int
    cold: list[int]  # the samples that begin a turn of several


class Timings(StepSamples, total=False):
    batch_seconds: list[float]  # of a loader
    epoch_seconds: list[float]  # of an engine
    samples_per_epoch: int
    sample_count: int  # in the window, where batches differ in size
    printed: dict[str, str]  # by a driver
    donated_arguments: list[int]  # of an XLA program
    ratios: dict[str, float]  # of a pair: the candidate over the baseline, by metric


def count_steps(timings: StepSamples) -> int:
    return len(timings.get("wall_seconds", ())) * timings.get("steps_per_sample", 1)
